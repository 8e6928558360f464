// The routes of the server. Each protocol is a file, and a line in service.cc.
#ifndef LIBREYOLO_SERVE_ROUTES_H_
#define LIBREYOLO_SERVE_ROUTES_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/options/errors.h"
#include "libreyolo/pipeline/results_json.h"
#include "libreyolo/serve/access.h"
#include "libreyolo/serve/http.h"
#include "libreyolo/serve/metrics.h"
#include "libreyolo/serve/served_model.h"

namespace libreyolo::serve {

// One request, with all that a route may need.
struct Call {
  Request& request;
  ServedModel& model;  // The one that the path names, or else the first.
  std::span<const std::unique_ptr<ServedModel>> models;
  const Access& access;
  const Metrics& metrics;
};

// As the command prints it with --json.
Json CommandError(const Failure& failure);

struct Route {
  enum class Token { kNeeded, kNotNeeded, kCheckedByRoute };

  std::string_view method;
  std::string_view pattern;  // {model} stands for a model's name.
  absl::StatusOr<Response> (*answer)(const Call& call);
  Json (*error)(const Failure& failure) = CommandError;
  bool predicts = false;
  Token token = Token::kNeeded;
};

std::vector<Route> PredictRoutes();
std::vector<Route> InferenceRoutes();
std::vector<Route> DeepStackRoutes();
std::vector<Route> AboutRoutes();

Response JsonResponse(const Json& document);

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_ROUTES_H_
