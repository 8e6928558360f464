#include "libreyolo/serve/service.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/serve/refusal.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

bool FitsPattern(std::string_view path, std::string_view pattern,
                 std::optional<std::string_view>& model_name) {
  const auto parts_of = [](std::string_view text) -> std::vector<std::string_view> {
    return absl::StrSplit(text, '/', absl::SkipEmpty());
  };
  model_name.reset();
  return std::ranges::equal(parts_of(path), parts_of(pattern),
                            [&](std::string_view part, std::string_view wanted) {
                              if (wanted == "{model}") model_name = part;
                              return wanted == "{model}" || part == wanted;
                            });
}

Response ErrorResponse(const absl::Status& error, const Route* route) {
  const Failure failure = FailureOf(error);
  Response response = JsonResponse(route ? route->error(failure) : CommandError(failure));
  response.status = HttpStatusOf(failure);
  if (response.status == kBusy.exit_code) response.headers.emplace_back("Retry-After", "1");
  if (response.status == kUnauthorized.exit_code)
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == kWrongMethod.exit_code && route)
    response.headers.emplace_back("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
  if (response.status == kInternal.exit_code)
    Warn(absl::StrCat("A request failed: ", failure.message));
  return response;
}

}  // namespace

Response JsonResponse(const Json& document) { return {JsonLine(document) + "\n"}; }

Service::Service(std::vector<std::unique_ptr<ServedModel>> models, Access access)
    : models_(std::move(models)), access_(std::move(access)) {
  for (const auto& protocol :
       {PredictRoutes(), InferenceRoutes(), DeepStackRoutes(), AboutRoutes()})
    routes_.insert(routes_.end(), protocol.begin(), protocol.end());
}

Response Service::Answer(Request& request) {
  Stopwatch watch;
  Target target = TargetOf(request);
  absl::StatusOr<Response> answer = Dispatch(request, target);
  Response response =
      answer.ok() ? *std::move(answer) : ErrorResponse(answer.status(), target.route);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  const bool predicted = target.model && target.route->predicts;
  metrics_.Count(target.route ? target.route->pattern : "",
                 predicted ? std::string_view(target.model->name()) : "", response.status,
                 watch.LapMs() / 1000);
  return response;
}

Service::Target Service::TargetOf(const Request& request) const {
  Target target;
  for (const Route& route : routes_) {
    if (FitsPattern(request.path, route.pattern, target.model_name))
      return {&route, target.model_name};
  }
  return {};
}

absl::StatusOr<Response> Service::Dispatch(Request& request, Target& target) {
  LY_RETURN_IF_ERROR(access_.CheckSite(request));
  if (!target.route)
    return Fail(kNoSuchRoute, "There is no such route.", "/openapi.json lists them.");
  const Route& route = *target.route;
  if (route.method != (request.method == "HEAD" ? "GET" : request.method))
    return Fail(kWrongMethod, absl::StrCat("This route takes ", route.method, "."));
  if (route.token == Route::Token::kNeeded) LY_RETURN_IF_ERROR(access_.CheckToken(request));
  const auto model = std::ranges::find_if(models_, [&](const std::unique_ptr<ServedModel>& one) {
    return !target.model_name || one->name() == *target.model_name;
  });
  if (model == models_.end())
    return Fail(kNoSuchModel, absl::StrCat("There is no model '", *target.model_name, "'."),
                "/models lists them.");
  target.model = model->get();
  if (route.predicts) LY_RETURN_IF_ERROR(target.model->queue().CheckRoom());
  return route.answer({request, *target.model, models_, access_, metrics_});
}

}  // namespace libreyolo::serve
