// A model as an application runs it: in batches, on tiles, or behind a detector. The command and
// the Python package both predict through this.
#ifndef LIBREYOLO_PIPELINE_PREDICTOR_H_
#define LIBREYOLO_PIPELINE_PREDICTOR_H_

#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"

namespace libreyolo {

// Thread-safe, as a Model is.
struct Predictor {
  Model model;
  PredictOptions options;
  // If set, a detector looks at squares of its input size that overlap by this fraction.
  std::optional<double> tile_overlap;
  // If set, it finds the people or faces that `model` looks at.
  std::optional<Model> detector;
  // Once this is set, a tiled prediction ends early and fails with Cancelled.
  const std::atomic<bool>* stop = nullptr;

  // Returns a result for each image, or the first error. Warns if the default `max_det` is reached.
  absl::StatusOr<std::vector<Results>> Predict(std::span<const ImageView> images) const;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_PREDICTOR_H_
