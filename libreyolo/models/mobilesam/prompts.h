// From points and boxes to SAM's masks.
#ifndef LIBREYOLO_MODELS_MOBILESAM_PROMPTS_H_
#define LIBREYOLO_MODELS_MOBILESAM_PROMPTS_H_

#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::mobilesam {

inline constexpr int kSamSide = 1024, kSamGrid = kSamSide / 16, kSamWidth = 256;

// The second network takes the image's tokens and then a prompt's, whose count is its input's
// width. It gives the logits of four masks, and their scores.
absl::StatusOr<Tensor> EncodeForSam(Runner& runner, const ImageView& image);
absl::Status DecodePrompts(Runner& runner, const Tensor& image, const PredictOptions& options,
                           Results& results);

absl::Status CheckPrompts(std::span<const Prompt> prompts, ImageSize image);

}  // namespace libreyolo::models::mobilesam

#endif  // LIBREYOLO_MODELS_MOBILESAM_PROMPTS_H_
