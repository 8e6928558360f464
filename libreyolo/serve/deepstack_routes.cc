// The API of DeepStack and CodeProject.AI, which Frigate, Home Assistant and Blue Iris speak.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/serve/refusal.h"
#include "libreyolo/serve/routes.h"
#include "libreyolo/serve/upload.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

Json DeepStackError(const Failure& failure) {
  return {{"success", false}, {"error", InOneText(failure)}, {"code", HttpStatusOf(failure)}};
}

// These clients send their token in the form, so the body is read before the token is checked.
absl::Status CheckApiKey(const Call& call) {
  LY_ASSIGN_OR_RETURN(const std::vector<Part>* parts, call.request.Body());
  const auto field = std::ranges::find(*parts, "api_key", &Part::name);
  return call.access.CheckToken(call.request,
                                field == parts->end() ? std::string_view() : field->content);
}

Pairs AsOurKeys(const Pairs& theirs) {
  Pairs ours;
  for (const auto& [key, value] : theirs) {
    if (key == "min_confidence") {
      if (!value.empty()) ours.emplace_back("conf", value);
    } else if (key != "api_key" && key != "admin_key") {
      ours.emplace_back(key, value);
    }
  }
  return ours;
}

Json PredictionsOf(const Results& results) {
  Json list = Json::array();
  const auto within = [](float value, int size) {
    return std::clamp<int64_t>(std::lround(value), 0, size);
  };
  const auto [height, width] = results.original_size;
  for (const Detection& detection : results.detections) {
    list.push_back({{"label", results.name(detection)},
                    {"confidence", Rounded(detection.confidence, 5)},
                    {"x_min", within(detection.box.x1, width)},
                    {"y_min", within(detection.box.y1, height)},
                    {"x_max", within(detection.box.x2, width)},
                    {"y_max", within(detection.box.y2, height)}});
  }
  return list;
}

absl::StatusOr<Response> DetectAsDeepStack(const Call& call) {
  Stopwatch watch;
  LY_RETURN_IF_ERROR(CheckApiKey(call));
  if (!GivesBoxes(call.model.info()))
    return Fail(
        kBadRequest,
        absl::StrCat("This model's task is ", call.model.info().task, ", which gives no boxes."),
        "Use /predict.");
  LY_ASSIGN_OR_RETURN(const Upload upload, ReadUpload(call.request));
  LY_ASSIGN_OR_RETURN(const Arguments keys, call.model.ReadKeys(AsOurKeys(upload.keys)));
  return call.model.InTurn(
      call.request, [&](const ServedModel::Turn& turn) -> absl::StatusOr<Response> {
        LY_ASSIGN_OR_RETURN(const Prediction prediction, turn.Predict(upload.bytes, keys));
        const Results& results = prediction.results;
        const int64_t ms = std::lround(watch.LapMs());
        return JsonResponse({{"success", true},
                             {"predictions", PredictionsOf(results)},
                             {"count", results.detections.size()},
                             {"duration", ms},
                             {"processMs", ms},
                             {"inferenceMs", std::lround(results.speed.forward_ms)},
                             {"code", 200}});
      });
}

absl::StatusOr<Response> ListCustomModels(const Call& call) {
  LY_RETURN_IF_ERROR(CheckApiKey(call));
  Json names = Json::array();
  for (const std::unique_ptr<ServedModel>& model : call.models) {
    if (GivesBoxes(model->info())) names.push_back(model->name());
  }
  return JsonResponse({{"success", true}, {"models", std::move(names)}, {"code", 200}});
}

}  // namespace

std::vector<Route> DeepStackRoutes() {
  constexpr Route::Token kInForm = Route::Token::kCheckedByRoute;
  return {{"POST", "/v1/vision/detection", DetectAsDeepStack, DeepStackError, true, kInForm},
          {"POST", "/v1/vision/custom/list", ListCustomModels, DeepStackError, false, kInForm},
          {"POST", "/v1/vision/custom/{model}", DetectAsDeepStack, DeepStackError, true, kInForm}};
}

}  // namespace libreyolo::serve
