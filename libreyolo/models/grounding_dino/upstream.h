// Grounding DINO as transformers saves it.
#ifndef LIBREYOLO_MODELS_GROUNDING_DINO_UPSTREAM_H_
#define LIBREYOLO_MODELS_GROUNDING_DINO_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::grounding_dino {

std::optional<Recognized> RecognizeGroundingDino(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::grounding_dino

#endif  // LIBREYOLO_MODELS_GROUNDING_DINO_UPSTREAM_H_
