// Labelled images for detection, from a dataset YAML or a COCO JSON file.
#ifndef LIBREYOLO_DATA_DATASET_H_
#define LIBREYOLO_DATA_DATASET_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

inline constexpr int64_t kMaxYamlBytes = 4 << 20;
inline constexpr int64_t kMaxLabelFileBytes = 64 << 20;
inline constexpr int64_t kMaxCocoFileBytes = int64_t{2} << 30;
inline constexpr int kMaxDatasetClasses = 100'000;

struct Label {
  int class_id = 0;
  double x = 0, y = 0, width = 0, height = 0;  // From the top left corner.
  double area = 0;  // COCO's is that of the mask, and decides what counts as small.
  bool crowd = false;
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
  std::vector<int64_t> category_ids;  // Of a COCO file, by class id; -1 where it lacks the class.
  bool normalized = false;            // Labels are in 0..1, not in pixels.
  std::vector<Sample> samples;
  std::string first_missing_labels;  // Where they were sought, if no image has a label file.

  // In pixels of the upright image.
  std::vector<Label> LabelsOf(const Sample& sample, ImageSize size) const;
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

// `data` is a YAML file (".yaml" may be left out), a folder with data.yaml, or a COCO JSON file.
// The categories of a bare COCO file are matched to `model_names`, which also stand in for a YAML's
// missing names. Downloads a missing dataset if its YAML gives a URL. Fails with NotFound (no such
// file), FailedPrecondition (no images), Unavailable (the download) or InvalidArgument.
absl::StatusOr<Dataset> LoadDataset(const std::filesystem::path& data, const std::string& split,
                                    const std::vector<std::string>& model_names);

// Whether `data` is a YAML that has this split.
bool HasSplit(const std::filesystem::path& data, const std::string& split);

}  // namespace libreyolo

#endif  // LIBREYOLO_DATA_DATASET_H_
