// How far rounding moves a model's results, and which modules must therefore stay float.
#ifndef LIBREYOLO_QUANTIZE_SENSITIVITY_H_
#define LIBREYOLO_QUANTIZE_SENSITIVITY_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/quantize/states.h"

namespace libreyolo::quantize {

// Some images, with the float model's results on them.
class ProbeSet {
 public:
  // Leaves the image out if the float model's result holds nothing to compare.
  absl::Status Add(const Model& float_model, TrialImage image);

  int size() const { return static_cast<int>(images_.size()); }

  // The mean of the task's Distance::similarity. 0 if the model's output is not finite. Requires
  // at least one image.
  absl::StatusOr<double> SimilarityOf(const Model& model) const;

 private:
  std::vector<TrialImage> images_;
  std::vector<Results> wanted_;
};

// Returns the modules to keep in float, most sensitive first. It ranks the modules by how far each
// alone moves the results on `probes`, and bisects for the most that are `within_tolerance`
// together. One module is always quantized, even if that is too much.
absl::StatusOr<std::vector<std::string>> SensitiveModules(
    const Model& float_model, const graph::QuantizedModules& packed, const ProbeSet& probes,
    absl::FunctionRef<absl::StatusOr<bool>(const Model&)> within_tolerance);

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_SENSITIVITY_H_
