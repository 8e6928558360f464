// From EoMT's queries to the results of its three tasks.
#ifndef LIBREYOLO_MODELS_EOMT_DECODE_H_
#define LIBREYOLO_MODELS_EOMT_DECODE_H_

#include <vector>

#include "absl/status/status.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::eomt {

// These two read the queries' class logits, whose last column is no class, and their mask logits.
absl::Status PredictInstances(Runner& runner, const ImageView& image, const PredictOptions& options,
                              Results& results);
absl::Status PredictPanoptic(const std::vector<bool>& is_thing, Runner& runner,
                             const ImageView& image, const PredictOptions& options,
                             Results& results);

// Reads a score for each class and pixel, of squares along the image's longer side.
absl::Status PredictClassMap(Runner& runner, const ImageView& image, const PredictOptions& options,
                             Results& results);

}  // namespace libreyolo::models::eomt

#endif  // LIBREYOLO_MODELS_EOMT_DECODE_H_
