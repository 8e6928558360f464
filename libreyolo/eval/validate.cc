#include "libreyolo/validate.h"

#include <algorithm>
#include <climits>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/data/dataset.h"
#include "libreyolo/eval/overlaps.h"
#include "libreyolo/eval/reports.h"
#include "libreyolo/eval/validate_task.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {
namespace {

// No model can find more objects than the limits let it report.
void WarnAboutCrowdedImages(std::span<const ScoredImage> images, const ValidateOptions& options) {
  for (const ScoredImage& image : images) {
    std::map<int, int> by_class;
    int most = 0;
    for (const Label& label : image.labels) most = std::max(most, ++by_class[label.class_id]);
    if (most <= options.eval_max_det && std::ssize(image.labels) <= options.predict.max_det)
      continue;
    return WarnOnce(
        image.sample->path,
        absl::StrCat("it has more objects than the limits allow to be found, which are max_det=",
                     options.predict.max_det,
                     " and, for one class, eval_max_det=", options.eval_max_det, ". Raise them."));
  }
}

constexpr int kMostPoses = 20;  // COCO's, for each image.

NamedMetrics NamesOf(const DetectionMetrics& m, Matching matching) {
  if (matching == Matching::kKeypoints)
    return {{"keypoints_mAP50-95", m.map50_95}, {"keypoints_mAP50", m.map50},
            {"keypoints_mAP75", m.map75},       {"keypoints_mAP_M", m.map_medium},
            {"keypoints_mAP_L", m.map_large},   {"keypoints_AR50-95", m.ar100},
            {"keypoints_AR_M", m.ar_medium},    {"keypoints_AR_L", m.ar_large}};
  const std::string kind = matching == Matching::kMasks ? "(M)" : "(OBB)";
  return {{"mAP50-95" + kind, m.map50_95}, {"mAP50" + kind, m.map50}, {"mAP75" + kind, m.map75}};
}

struct Visit {
  ScoredImage image;  // Without a sample unless it was predicted.
  Speed speed;
  absl::Status unreadable;
};

PredictOptions OptionsForModel(const Model& model, const ValidateOptions& options) {
  PredictOptions predict = options.predict;
  // A model that learned several classes as one knows nothing of their ids.
  if (options.single_cls && model.info().names.size() == 1) predict.classes.clear();
  return predict;
}

absl::Status Predict(const Model& model, const Dataset& dataset, const Sample& sample,
                     const ValidateOptions& options, Visit& visit) {
  const absl::StatusOr<Image> image = ReadSample(sample);
  visit.unreadable = image.status();
  if (!image.ok()) return absl::OkStatus();
  PredictOptions predict = OptionsForModel(model, options);
  if (LooksAtRegions(model) && !predict.regions)  // It is given the labelled boxes.
    predict.regions = dataset.ObjectsOf(sample, image->size());
  LY_ASSIGN_OR_RETURN(const Results results, model.Predict(*image, predict));
  visit.speed = results.speed;
  visit.image = {&sample, dataset.LabelsOf(sample, image->size()), results.detections};
  const std::vector<int>& classes = options.predict.classes;
  std::erase_if(visit.image.labels, [&](const Label& label) {
    return !classes.empty() && std::ranges::count(classes, label.class_id) == 0;
  });
  if (options.single_cls) {
    for (Label& label : visit.image.labels) label.class_id = 0;
    for (Detection& detection : visit.image.detections) detection.class_id = 0;
  }
  if (!options.predictions_file.empty()) visit.image.members = MembersOf(results);
  std::vector<double> sigmas;
  if (const auto* stated = model.loaded().checkpoint.extras["oks_sigmas"].As<PySequence>();
      stated && !results.keypoints.empty() && stated->items.size() == results.keypoints[0].size()) {
    for (const PyValue& sigma : stated->items)
      sigmas.push_back(sigma.As<double>() ? *sigma.As<double>() : 1);
  }
  return About(sample.path, MeasureOverlaps(results, sigmas, visit.image));
}

// Each thread decodes and predicts an image of its own.
absl::StatusOr<std::vector<Visit>> PredictAll(const Model& model, const Dataset& dataset,
                                              const ValidateOptions& options) {
  std::vector<Visit> visits(dataset.samples.size());
  ProgressBar bar("Validating", std::ssize(visits));
  std::mutex mutex;
  absl::Status failure;
  std::atomic<bool> failed = false;
  model.loaded().pool().ParallelFor(std::ssize(visits), [&](int64_t i) {
    if (failed || (options.stop && *options.stop)) return;
    const absl::Status status = Predict(model, dataset, dataset.samples[i], options, visits[i]);
    const std::lock_guard lock(mutex);
    failure.Update(status);
    failed = !failure.ok();
    bar.Advance();
  });
  LY_RETURN_IF_ERROR(failure);
  return visits;
}

}  // namespace

absl::StatusOr<Validation> Validate(const Model& model, const std::filesystem::path& data,
                                    const ValidateOptions& options) {
  LY_RETURN_IF_ERROR(model.InputSize(OptionsForModel(model, options)).status());
  if (options.eval_max_det < 1)
    return absl::InvalidArgumentError("eval_max_det must be 1 or more.");
  const TaskId task = model.loaded().task->id;
  if (!FindsBoxes(task)) return ValidateTask(model, data, options);
  const std::vector<std::string>& model_names = model.info().names;
  LY_ASSIGN_OR_RETURN(Dataset dataset, LoadDataset(data, options.split, model_names, task));
  if (model.loaded().awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model prompted_model,
                        model.WithClasses(dataset.names.empty() ? model_names : dataset.names));
    return Validate(prompted_model, data, options);
  }
  if (!options.single_cls) UseModelsClassIds(model_names, dataset);
  LY_ASSIGN_OR_RETURN(std::vector<Visit> visits, PredictAll(model, dataset, options));

  Validation validation;
  std::vector<ScoredImage> images;
  size_t classes = std::max(model_names.size(), dataset.names.size());
  for (Visit& visit : visits) {
    if (!visit.unreadable.ok()) validation.skipped.push_back(visit.unreadable);
    if (!visit.image.sample) continue;
    for (const Label& label : visit.image.labels)
      classes = std::max<size_t>(classes, label.class_id + 1);
    for (const Detection& found : visit.image.detections)
      classes = std::max<size_t>(classes, found.class_id + 1);
    images.push_back(std::move(visit.image));
    for (const auto stage : {&Speed::preprocess_ms, &Speed::forward_ms, &Speed::postprocess_ms}) {
      validation.speed.*stage +=
          (visit.speed.*stage - validation.speed.*stage) / static_cast<double>(images.size());
    }
  }
  if (images.empty() && !validation.skipped.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        data.string(), ": none of its images can be used. ", validation.skipped[0].message()));
  }
  std::vector<std::string> names = dataset.names;
  for (size_t id = names.size(); id < classes; ++id)
    names.push_back(id < model_names.size() ? model_names[id] : absl::StrCat("class_", id));
  if (options.single_cls) names = {"object"};

  WarnAboutCrowdedImages(images, options);
  validation.images = std::ssize(images);
  validation.metrics = Score(images, names, options.eval_max_det, model.loaded().pool());
  if (const Matching matching = MatchingOf(task); matching != Matching::kBoxes) {
    const int most = matching == Matching::kKeypoints ? kMostPoses
                     : matching == Matching::kRotated ? INT_MAX
                                                      : options.eval_max_det;
    validation.shapes = Score(images, names, most, model.loaded().pool(), matching);
    validation.named = NamesOf(*validation.shapes, matching);
  }
  if (validation.metrics.classes.empty())
    Warn(absl::StrCat(
        data.string(), ": no object is labelled, so there is nothing to score.",
        dataset.first_missing_labels.empty() ? "" : " There is no label file, such as ",
        dataset.first_missing_labels));
  if (!options.predictions_file.empty())
    LY_RETURN_IF_ERROR(WritePredictions(options.predictions_file, images, dataset.category_ids));
  if (!options.plots_folder.empty())
    LY_RETURN_IF_ERROR(WritePlots(options.plots_folder, images, names, validation.metrics));
  return validation;
}

}  // namespace libreyolo
