// The images that quantization calibrates and compares on.
#ifndef LIBREYOLO_QUANTIZE_IMAGES_H_
#define LIBREYOLO_QUANTIZE_IMAGES_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/data/dataset.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo::quantize {

struct TrialImage {
  Image image;
  // For a top-down model: the labelled objects, which is where it looks when it is deployed.
  std::optional<std::vector<Detection>> regions;
};

// What to predict with on a trial image.
PredictOptions OptionsFor(const ModelParts& model, const TrialImage& trial);

class ImageSet {
 public:
  // The images of a folder, or of a dataset's `split` if it has that and else of its val split.
  // `model` must outlive the result.
  static absl::StatusOr<ImageSet> Open(const std::filesystem::path& source,
                                       const std::string& split, const ModelParts& model);

  int size() const { return static_cast<int>(dataset_.samples.size()); }

  // Calls `use` with each image in turn, until `wanted` have been used, and returns how many were.
  // Warns about and skips an image that is unreadable, or for which `use` gives InvalidArgument.
  // Fails with FailedPrecondition if it skips them all.
  absl::StatusOr<int> ForEach(int wanted, absl::FunctionRef<absl::Status(TrialImage)> use) const;

 private:
  ImageSet(std::filesystem::path source, Dataset dataset, const ModelParts& model)
      : source_(std::move(source)), dataset_(std::move(dataset)), model_(model) {}

  std::filesystem::path source_;
  Dataset dataset_;
  const ModelParts& model_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_IMAGES_H_
