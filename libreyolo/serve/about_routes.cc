// The routes that tell about the server: its page, its API and its metrics.
#include "libreyolo/base/version.h"
#include "libreyolo/serve/openapi.h"
#include "libreyolo/serve/page.h"
#include "libreyolo/serve/routes.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

Json ParameterOf(const Option& key) {
  using enum Option::Type;
  Json schema = {{"type", key.type == kFlag      ? "boolean"
                          : key.type == kInteger ? "integer"
                          : key.type == kNumber  ? "number"
                                                 : "string"}};
  if (key.type == kInteger || key.type == kNumber)
    schema.update({{"minimum", key.min}, {"maximum", key.max}});
  return {
      {"name", key.key}, {"in", "query"}, {"description", key.help}, {"schema", std::move(schema)}};
}

// The file lacks the version, and the keys of the operations that it marks.
absl::StatusOr<Response> DescribeApi(const Call&) {
  Json document = Json::parse(OpenApiFile());
  document["info"]["version"] = kVersion;
  for (Json& path : document["paths"]) {
    if (!path.contains("post") || path["post"].erase("x-takes-keys") == 0) continue;
    for (const Option& key : RequestKeys()) path["post"]["parameters"].push_back(ParameterOf(key));
  }
  return JsonResponse(document);
}

absl::StatusOr<Response> ShowPage(const Call&) {
  return Response{std::string(ServerPageFile()),
                  "text/html; charset=utf-8",
                  200,
                  {{"Content-Security-Policy",
                    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                    "img-src blob: data:; connect-src 'self'; frame-ancestors 'none'"}}};
}

absl::StatusOr<Response> ShowMetrics(const Call& call) {
  return Response{call.metrics.Text(call.models), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace

std::vector<Route> AboutRoutes() {
  return {{.method = "GET", .pattern = "/", .answer = ShowPage, .token = Route::Token::kNotNeeded},
          {.method = "GET",
           .pattern = "/openapi.json",
           .answer = DescribeApi,
           .token = Route::Token::kNotNeeded},
          {"GET", "/metrics", ShowMetrics}};
}

}  // namespace libreyolo::serve
