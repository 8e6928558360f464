// Labelled images for detection, from a dataset YAML or a COCO JSON file.
#ifndef LIBREYOLO_DATA_DATASET_H_
#define LIBREYOLO_DATA_DATASET_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

inline constexpr int64_t kMaxYamlBytes = 4 << 20;
inline constexpr int64_t kMaxLabelFileBytes = 64 << 20;
inline constexpr int64_t kMaxCocoFileBytes = int64_t{2} << 30;
inline constexpr int kMaxDatasetClasses = 100'000;

// For COCO's visibility: 0 if a keypoint is not labelled, 0.5 if it is hidden, and 1 if it is seen.
inline float KeypointConfidence(double visibility) {
  return visibility > 1 ? 1 : visibility > 0 ? 0.5f : 0;
}

// What a label says beyond its box.
struct LabelDetail {
  std::vector<std::vector<Point>> polygons;
  std::vector<uint32_t> runs;       // Or a run-length mask of the image's size.
  std::vector<Keypoint> keypoints;  // Their confidence is what KeypointConfidence gives.
};

struct Label {
  int class_id = 0;
  double x = 0, y = 0, width = 0, height = 0;  // From the top left corner.
  double area = 0;  // COCO's is that of the mask, and decides what counts as small.
  bool crowd = false;
  std::shared_ptr<const LabelDetail> detail;  // Null for the task detect.
};

struct Sample {
  std::string path;
  int64_t id = 0;
  std::string text_id;    // Instead of `id`, where a COCO file's is a string.
  ImageSize stated_size;  // Zero unless the annotations give it.
  std::vector<Label> labels;
};

struct Dataset {
  std::vector<std::string> names;     // By class id. Empty if the dataset gives none.
  std::vector<int64_t> category_ids;  // COCO category ids by class id; -1 if the file lacks one.
  bool normalized = false;            // Labels are in 0..1, not in pixels.
  std::vector<Sample> samples;
  std::string first_missing_labels;  // Where they were sought, if no image has a label file.
  std::vector<int>
      flip_order;  // Which keypoint each becomes in a mirror. Empty if it is not stated.

  // In pixels of the upright image.
  std::vector<Label> LabelsOf(const Sample& sample, ImageSize size) const;
  // Their boxes, without crowds, as a perfect detector of one class would give them.
  std::vector<Detection> ObjectsOf(const Sample& sample, ImageSize size) const;
};

// Gathers what is wrong with a dataset, so that the user can mend it all at once.
class Faults {
 public:
  static constexpr int kListed = 20;

  // Does nothing if it is OK.
  void Add(const absl::Status& fault);
  // With the code of the first.
  absl::Status ToStatus() const;

 private:
  absl::Status listed_;
  int64_t count_ = 0;
};

// Also fails if the image's size is not the one that its labels state.
absl::StatusOr<Image> ReadSample(const Sample& sample);

// `data` is a YAML file (".yaml" may be left out), a folder with data.yaml, a labelling tool's
// export, or a COCO JSON file. The categories of a bare COCO file are matched to `model_names`,
// which also stand in for a YAML's missing names. Downloads a missing dataset if its YAML gives a
// URL. Fails with NotFound (no such file), FailedPrecondition (no images), Unavailable (the
// download) or InvalidArgument.
absl::StatusOr<Dataset> LoadDataset(const std::filesystem::path& data, const std::string& split,
                                    const std::vector<std::string>& model_names,
                                    TaskId task = TaskId::kDetect);

// For the tasks whose labels are no boxes.
struct SplitImages {
  std::vector<std::string> images;
  std::filesystem::path root;
  std::map<std::string, std::string> keys;  // The YAML's that have a single value.
  std::map<int, int> label_mapping;
  std::vector<std::string> names;

  std::string Key(const std::string& key, const std::string& fallback) const {
    return keys.contains(key) ? keys.at(key) : fallback;
  }
};
// `data` is a YAML, or a folder that has the split as `split`, images/`split` or inputs/`split`, or
// one with images/.
absl::StatusOr<SplitImages> ListSplit(const std::filesystem::path& data, const std::string& split,
                                      TaskId task);

// Numbers the labels as the model does, if it has every labelled class by name. Otherwise class i
// of the dataset is class i of the model, with a warning if the names suggest that it is not.
void UseModelsClassIds(const std::vector<std::string>& model_names, Dataset& dataset);

// Whether `data` is a YAML or an export that has this split.
bool HasSplit(const std::filesystem::path& data, const std::string& split);

}  // namespace libreyolo

#endif  // LIBREYOLO_DATA_DATASET_H_
