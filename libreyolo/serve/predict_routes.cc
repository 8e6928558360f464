// Our own routes, which answer as `libreyolo predict --json` does.
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/serve/refusal.h"
#include "libreyolo/serve/routes.h"
#include "libreyolo/serve/upload.h"
#include "libreyolo/tasks/tasks.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

absl::StatusOr<Response> PictureOf(Prediction prediction, ImageFormat format) {
  DrawResults(prediction.results, prediction.image);
  absl::StatusOr<std::string> bytes = EncodeImage(prediction.image, format);
  LY_RETURN_IF_ERROR(WithPredictionCode(bytes.status()));
  const char* type = format == ImageFormat::kJpeg  ? "image/jpeg"
                     : format == ImageFormat::kPng ? "image/png"
                                                   : "image/webp";
  return Response{*std::move(bytes), type};
}

Response DocumentOf(const Prediction& prediction, const std::string& source,
                    const ServedModel& model) {
  Json result = ImageJson(source, prediction.results);
  AddResultsJson(prediction.results, {}, JsonForm::kRun, result);
  Json document = {{"schema_version", 1}};
  document.update(RunJson(
      {source, model.name(), model.info().family, model.info().device, prediction.input_size}));
  document["results"].push_back(std::move(result));
  return JsonResponse(document);
}

absl::StatusOr<Response> PredictUpload(const Call& call) {
  LY_ASSIGN_OR_RETURN(const Upload upload, ReadUpload(call.request));
  LY_ASSIGN_OR_RETURN(const Arguments keys, call.model.ReadKeys(upload.keys));
  const std::optional<ImageFormat> picture = FormatOfExtension("." + keys.Text("format"));
  if (!picture && keys.Text("format") != "json")
    return Fail(kConfigRangeError, absl::StrCat("format is '", keys.Text("format"), "'."),
                "Use json, jpg, png or webp.");
  return call.model.InTurn(
      call.request, [&](const ServedModel::Turn& turn) -> absl::StatusOr<Response> {
        LY_ASSIGN_OR_RETURN(Prediction prediction, turn.Predict(upload.bytes, keys));
        if (picture) return PictureOf(std::move(prediction), *picture);
        return DocumentOf(prediction, upload.name, call.model);
      });
}

absl::StatusOr<Response> ListModels(const Call& call) {
  Json list = Json::array();
  for (const std::unique_ptr<ServedModel>& model : call.models) {
    const ModelInfo& info = model->info();
    list.push_back({{"name", model->name()},
                    {"model_family", info.family},
                    {"task", info.task},
                    {"image_size", {info.input_size.height, info.input_size.width}},
                    {"conf", info.conf},
                    {"takes_classes", info.takes_classes},
                    {"names", info.names}});
  }
  return JsonResponse({{"schema_version", 1}, {"models", std::move(list)}});
}

}  // namespace

Json CommandError(const Failure& failure) {
  return {{"schema_version", 1},
          {"error", failure.code},
          {"message", failure.message},
          {"suggestion", failure.suggestion.empty() ? Json() : Json(failure.suggestion)}};
}

std::vector<Route> PredictRoutes() {
  return {{.method = "POST", .pattern = "/predict", .answer = PredictUpload, .predicts = true},
          {.method = "POST",
           .pattern = "/models/{model}/predict",
           .answer = PredictUpload,
           .predicts = true},
          {"GET", "/models", ListModels}};
}

}  // namespace libreyolo::serve
