// Finds the route and the model of each request, and checks who sent it.
#ifndef LIBREYOLO_SERVE_SERVICE_H_
#define LIBREYOLO_SERVE_SERVICE_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "libreyolo/serve/access.h"
#include "libreyolo/serve/http.h"
#include "libreyolo/serve/metrics.h"
#include "libreyolo/serve/routes.h"
#include "libreyolo/serve/served_model.h"

namespace libreyolo::serve {

class Service {
 public:
  // Requires at least one model, and names that differ.
  Service(std::vector<std::unique_ptr<ServedModel>> models, Access access);

  // Thread-safe.
  Response Answer(Request& request);

 private:
  struct Target {
    const Route* route = nullptr;
    std::optional<std::string_view> model_name;
    ServedModel* model = nullptr;  // Once it is found.
  };

  Target TargetOf(const Request& request) const;
  absl::StatusOr<Response> Dispatch(Request& request, Target& target);

  const std::vector<std::unique_ptr<ServedModel>> models_;
  const Access access_;
  std::vector<Route> routes_;
  Metrics metrics_;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_SERVICE_H_
