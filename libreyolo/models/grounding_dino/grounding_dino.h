// Grounding DINO: DINO's detector, with a caption's tokens mixed into every layer.
#ifndef LIBREYOLO_MODELS_GROUNDING_DINO_GROUNDING_DINO_H_
#define LIBREYOLO_MODELS_GROUNDING_DINO_GROUNDING_DINO_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::grounding_dino {

Family GroundingDino();

}  // namespace libreyolo::models::grounding_dino

#endif  // LIBREYOLO_MODELS_GROUNDING_DINO_GROUNDING_DINO_H_
