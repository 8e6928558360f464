#include "libreyolo/train/training_set.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>

#include "absl/strings/numbers.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/task_labels.h"
#include "libreyolo/models/family.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::train {
namespace {

Patch PatchOf(const LabelDetail& detail, ImageSize size) {
  const Mask mask =
      detail.runs.empty() ? MaskOfPolygons(detail.polygons, size) : Mask{size, detail.runs};
  const Box bounds = BoundsOf(mask);
  const int left = static_cast<int>(bounds.x1), top = static_cast<int>(bounds.y1);
  const ImageSize sides = {static_cast<int>(bounds.height()) + 1,
                           static_cast<int>(bounds.width()) + 1};
  Patch patch = {left, top, {sides, 1, std::vector<uint8_t>(int64_t{sides.height} * sides.width)}};
  ForEachPixel(mask, [&](int x, int y) {
    patch.pixels.values[int64_t{y - top} * sides.width + x - left] = 1;
  });
  return patch;
}

Target TargetOf(const Label& label, ImageSize size, TaskId task) {
  const auto cut = [](double value, int limit) {
    return static_cast<float>(std::clamp<double>(value, 0, limit));
  };
  Target target = {
      {cut(label.x, size.width), cut(label.y, size.height), cut(label.x + label.width, size.width),
       cut(label.y + label.height, size.height)},
      label.class_id};
  if (task == TaskId::kSegment) target.mask = PatchOf(*label.detail, size);
  if (task == TaskId::kPose) target.keypoints = label.detail->keypoints;
  if (task == TaskId::kObb) {
    const Box& box = target.box;
    target.corners =
        label.detail->polygons.empty()
            ? Corners{{{box.x1, box.y1}, {box.x2, box.y1}, {box.x2, box.y2}, {box.x1, box.y2}}}
            : CornersOf(SmallestBox(label.detail->polygons[0]));
  }
  return target;
}

}  // namespace

absl::StatusOr<TrainingSet> TrainingSet::Load(const std::string& data, const std::string& split,
                                              const std::vector<std::string>& names, TaskId task) {
  TrainingSet set;
  set.task_ = task;
  if (!FindsBoxes(task)) {
    LY_RETURN_IF_ERROR(set.ListImages(data, split, names));
    return set;
  }
  LY_ASSIGN_OR_RETURN(set.dataset_, LoadDataset(data, split, names, task));
  if (task == TaskId::kPose) LY_RETURN_IF_ERROR(set.CountKeypoints(data));
  return set;
}

bool TrainingSet::Exists(const std::string& data, const std::string& split, TaskId task) {
  return FindsBoxes(task) ? HasSplit(data, split) : ListSplit(data, split, task).ok();
}

absl::Status TrainingSet::ListImages(const std::string& data, const std::string& split,
                                     const std::vector<std::string>& names) {
  LY_ASSIGN_OR_RETURN(listed_, ListSplit(data, split, task_));
  dataset_ = {.names = names, .normalized = true};
  for (const std::string& image : listed_.images) dataset_.samples.push_back({image, size()});

  if (task_ == TaskId::kSemantic) {
    if (names.empty()) dataset_.names = listed_.names;
    int count = 0;
    if (dataset_.names.empty() && !absl::SimpleAtoi(listed_.Key("nc", ""), &count))
      return Invalid(data, ": it needs 'names' or 'nc'. Give a dataset YAML that has one.");
    while (std::ssize(dataset_.names) < count)
      dataset_.names.push_back(GenericClassName(std::ssize(dataset_.names)));
    return absl::OkStatus();
  }

  if (names.empty()) {
    std::set<std::string> folders;
    for (const std::filesystem::path image : listed_.images)
      folders.insert(image.parent_path().filename());
    dataset_.names = {folders.begin(), folders.end()};
    if (folders.size() < 2)
      return Invalid(data,
                     ": all its images are in one folder. A classifier needs a folder for each "
                     "class, as in train/cat and train/dog.");
  }
  LY_ASSIGN_OR_RETURN(const std::vector<int> classes, ClassesOfFolders(listed_, dataset_.names));
  for (Sample& sample : dataset_.samples) sample.labels = {{classes[sample.id], 0, 0, 1, 1, 1}};
  return absl::OkStatus();
}

absl::Status TrainingSet::CountKeypoints(const std::string& data) {
  for (const Sample& sample : dataset_.samples) {
    for (const Label& label : sample.labels) {
      const int count = static_cast<int>(label.detail->keypoints.size());
      if (keypoints_ == 0) keypoints_ = count;
      if (count == 0 || count > models::kMaxKeypoints || count != keypoints_)
        return Invalid(sample.path, ": one of its objects has ", count,
                       " keypoints. All objects need the same number, from 1 to ",
                       models::kMaxKeypoints, ".");
    }
  }
  std::vector<int>& order = dataset_.flip_order;
  if (order.empty() && keypoints_ == models::kCocoKeypoints && !dataset_.category_ids.empty())
    order = {0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15};
  std::vector<int> each(keypoints_);
  std::iota(each.begin(), each.end(), 0);
  if (keypoints_ > 0 && !order.empty() && !std::ranges::is_permutation(order, each))
    return Invalid(data, ": flip_idx must hold each number from 0 to ", keypoints_ - 1, " once.");
  return absl::OkStatus();
}

absl::Status TrainingSet::Select(const TrainSettings& settings) {
  for (const int id : settings.classes) {
    if (id < 0 || id >= std::ssize(dataset_.names))
      return Invalid("classes has ", id, ", but those of ", settings.data, " are 0 to ",
                     dataset_.names.size() - 1, ".");
  }
  for (Sample& sample : dataset_.samples) {
    std::erase_if(sample.labels, [&](const Label& label) {
      return !settings.classes.empty() && std::ranges::count(settings.classes, label.class_id) == 0;
    });
    for (Label& label : sample.labels) label.class_id = settings.single_cls ? 0 : label.class_id;
  }
  if (settings.single_cls) dataset_.names = {"object"};
  return absl::OkStatus();
}

std::optional<std::span<const int>> TrainingSet::flip_order() const {
  if (keypoints_ > 0 && dataset_.flip_order.empty()) return std::nullopt;
  return dataset_.flip_order;
}

std::vector<float> TrainingSet::ClassWeights() const {
  std::vector<float> weights(dataset_.names.size());
  for (const Sample& sample : dataset_.samples) ++weights[sample.labels[0].class_id];
  const float mean = static_cast<float>(size()) / static_cast<float>(weights.size());
  for (float& weight : weights) weight = mean / std::max(weight, 1.0f);
  return weights;
}

absl::StatusOr<TrainSample> TrainingSet::Read(int64_t index) const {
  const Sample& sample = dataset_.samples[index];
  TrainSample picture;
  LY_ASSIGN_OR_RETURN(picture.image, ReadSample(sample));
  const ImageSize size = picture.image.size();
  for (const Label& label : dataset_.LabelsOf(sample, size)) {
    if (label.crowd) continue;
    Target target = TargetOf(label, size, task_);
    if (target.box.width() > 0 && target.box.height() > 0)
      picture.objects.push_back(std::move(target));
  }
  if (task_ != TaskId::kSemantic) return picture;

  LY_ASSIGN_OR_RETURN(
      const PixelMap<float> map,
      ReadLabelMap(listed_, sample.path, task_, static_cast<int>(dataset_.names.size())));
  if (map.size != size)
    return Invalid(sample.path, ": its label is ", map.size.width, "x", map.size.height,
                   ", but must be ", size.width, "x", size.height, ".");
  picture.class_map.size = size;
  for (const float value : map.values)
    picture.class_map.values.push_back(std::isnan(value) ? kUnlabelled
                                                         : static_cast<int32_t>(value));
  return picture;
}

absl::Status TrainingSet::Check(int64_t index) const {
  return task_ == TaskId::kSemantic ? Read(index).status()
                                    : ReadSample(dataset_.samples[index]).status();
}

}  // namespace libreyolo::train
