#include "libreyolo/serve/served_model.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/behind.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/options/prediction_keys.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/runtime/runners.h"
#include "libreyolo/serve/refusal.h"
#include "libreyolo/tasks/tasks.h"

namespace libreyolo::serve {

bool GivesBoxes(const ModelInfo& model) { return HasDetections(TaskIdOf(model.task)); }

ServedModel::ServedModel(std::string name, const Model& model, const ServingOptions& options)
    : name_(std::move(name)),
      model_(model),
      options_(options),
      latest_prompted_(model),
      queue_(model.info().threads, options.queue) {}

absl::StatusOr<std::unique_ptr<ServedModel>> ServedModel::Start(std::string name,
                                                                const Model& model,
                                                                const ServingOptions& options) {
  std::unique_ptr<ServedModel> served(new ServedModel(std::move(name), model, options));
  Pairs quick;
  if (model.info().takes_prompts) quick.emplace_back("points", "10,10");
  LY_ASSIGN_OR_RETURN(const Arguments keys, served->ReadKeys(quick));
  LY_ASSIGN_OR_RETURN(const Image sample, DecodeImage(SampleImageFile()));
  const std::atomic<bool> never = false;
  LY_ASSIGN_OR_RETURN(
      const Prediction prediction,
      Turn(*served, never)
          .Predict(Image::CopyOf(TrialView(model.loaded(), sample, model.info().input_size)),
                   keys));
  for (Field& field : TaskOf(prediction.results).fields(prediction.results)) {
    field.values = Tensor(field.values.dtype(), field.values.shape(), nullptr);
    served->fields_.push_back(std::move(field));
  }
  return served;
}

absl::StatusOr<Arguments> ServedModel::ReadKeys(const Pairs& given) const {
  // The last value of a key wins, but a bad one before it is still an error.
  for (const auto& pair : given) LY_RETURN_IF_ERROR(ParseRequestKeys({pair}).status());
  Pairs all = options_.default_keys;
  all.insert(all.end(), given.begin(), given.end());
  LY_ASSIGN_OR_RETURN(Arguments keys, ParseRequestKeys(all));
  LY_RETURN_IF_ERROR(ReadPredictor(keys, model_, options_.limits).status());
  return keys;
}

absl::StatusOr<Model> ServedModel::WithClassesOf(const Arguments& keys) {
  if (!info().takes_classes || !keys.Has("classes")) return model_;
  {
    const std::lock_guard lock(mutex_);
    if (latest_classes_ == keys.Text("classes")) return latest_prompted_;
  }
  LY_ASSIGN_OR_RETURN(Model prompted, WithPromptedClasses(keys, model_));
  const std::lock_guard lock(mutex_);
  latest_classes_ = keys.Text("classes");
  latest_prompted_ = prompted;
  return prompted;
}

absl::StatusOr<Prediction> ServedModel::Turn::Predict(Image image, const Arguments& keys) const {
  const ServingOptions& options = model_.options_;
  LY_ASSIGN_OR_RETURN(const Model model, model_.WithClassesOf(keys));
  LY_ASSIGN_OR_RETURN(Predictor predictor, ReadPredictor(keys, model, options.limits));
  LY_RETURN_IF_ERROR(CheckTileCount(predictor, image.size()));
  if (LooksAtRegions(model) && !predictor.options.regions) predictor.detector = options.detector;
  predictor.options.cancel = &stop_;
  const ImageView view = image;
  absl::StatusOr<std::vector<Results>> results = predictor.Predict({&view, 1});
  LY_RETURN_IF_ERROR(WithPredictionCode(results.status()));
  return Prediction{std::move(image), std::move(results->front()), *predictor.options.imgsz};
}

absl::StatusOr<Prediction> ServedModel::Turn::Predict(std::string_view encoded,
                                                      const Arguments& keys) const {
  absl::StatusOr<Image> image = DecodeImage(encoded);
  LY_RETURN_IF_ERROR(WithImageCode(About("The upload", image.status())));
  return Predict(*std::move(image), keys);
}

absl::StatusOr<Response> ServedModel::InTurn(
    const Request& request, const std::function<absl::StatusOr<Response>(const Turn&)>& work) {
  using Clock = std::chrono::steady_clock;
  const std::chrono::duration<double> allowed(options_.limits.seconds);
  const auto still_wanted = [&, start = Clock::now()] {
    if (request.Abandoned()) return Fail(kClientGone, "The client has gone.");
    if (Clock::now() - start < allowed) return absl::OkStatus();
    return Fail(kBusy, absl::StrCat("The request was not done within ", allowed.count(), " s."),
                "Try again, ask for less, or raise the server's timeout.");
  };
  Response response;
  const auto respond = [&](const std::atomic<bool>& stop) -> absl::Status {
    const ScopedPixelLimit limit(options_.limits.pixels);
    LY_ASSIGN_OR_RETURN(response, work(Turn(*this, stop)));
    return absl::OkStatus();
  };
  LY_RETURN_IF_ERROR(queue_.Run(respond, still_wanted));
  return response;
}

}  // namespace libreyolo::serve
