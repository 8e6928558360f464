#include "libreyolo/quantize/images.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/walk.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/runtime/runners.h"

namespace libreyolo::quantize {
namespace {

absl::StatusOr<Dataset> ListImages(const std::filesystem::path& source, const std::string& split,
                                   const ModelParts& model) {
  const TaskId task = model.task->id;
  Dataset unlabelled;
  // These datasets have a layout of their own, and some of their images are labels.
  if (!FindsBoxes(task) && model.definition.region_class.empty()) {
    for (const std::string& name : {split, std::string("val")}) {
      const absl::StatusOr<SplitImages> listed = ListSplit(source, name, task);
      if (!listed.ok()) continue;
      for (const std::string& path : listed->images) unlabelled.samples.push_back({path});
      return unlabelled;
    }
  }
  std::error_code absent;
  if (std::filesystem::is_directory(source, absent) &&
      !std::filesystem::exists(source / "data.yaml", absent)) {
    Walk(source, [&](const std::string& path, Entry entry) {
      if (entry == Entry::kFile && HasImageExtension(path)) unlabelled.samples.push_back({path});
    });
    return unlabelled;
  }
  const std::string found = HasSplit(source, split) ? split : "val";
  if (task == TaskId::kPose) {  // Its label lines also hold keypoints, if it is a dataset of poses.
    absl::StatusOr<Dataset> poses = LoadDataset(source, found, model.info.names, task);
    if (poses.ok()) return poses;
  }
  return LoadDataset(source, found, model.info.names);
}

}  // namespace

absl::StatusOr<ImageSet> ImageSet::Open(const std::filesystem::path& source,
                                        const std::string& split, const ModelParts& model) {
  LY_ASSIGN_OR_RETURN(Dataset dataset, ListImages(source, split, model));
  // A top-down model never sees an image in which there is nothing to look at.
  const auto is_background = [](const Sample& sample) { return sample.labels.empty(); };
  if (!model.definition.region_class.empty() &&
      !std::ranges::all_of(dataset.samples, is_background))
    std::erase_if(dataset.samples, is_background);
  return ImageSet(source, std::move(dataset), model);
}

absl::StatusOr<int> ImageSet::ForEach(int wanted,
                                      absl::FunctionRef<absl::Status(TrialImage)> use) const {
  int used = 0;
  for (const Sample& sample : dataset_.samples) {
    const absl::StatusOr<Image> image = ReadImage(sample.path);
    absl::Status status = image.status();
    if (image.ok()) {
      TrialImage trial = {Image::CopyOf(TrialView(model_, *image, model_.info.input_size))};
      if (!model_.definition.region_class.empty() && !sample.labels.empty())
        trial.regions = dataset_.ObjectsOf(sample, image->size());
      status = About(sample.path, use(std::move(trial)));
      if (!absl::IsInvalidArgument(status)) LY_RETURN_IF_ERROR(status);
    }
    if (!status.ok()) {
      Warn(absl::StrCat("Skipped ", status.message()));
    } else if (++used == wanted) {
      break;
    }
  }
  if (used > 0) return used;
  return absl::FailedPreconditionError(
      absl::StrCat(source_.string(), ": it has no readable image to calibrate on."));
}

PredictOptions OptionsFor(const ModelParts& model, const TrialImage& trial) {
  PredictOptions options = {.regions = trial.regions};
  if (model.info.takes_prompts) {  // Without a prompt, it would try a thousand.
    const float x = static_cast<float>(trial.image.width()),
                y = static_cast<float>(trial.image.height());
    options.prompts = {{.inside = {{x / 2, y / 2}}}, {.box = Box{x / 8, y / 8, x / 2, y / 2}}};
  }
  return options;
}

}  // namespace libreyolo::quantize
