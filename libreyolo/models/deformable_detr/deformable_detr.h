// Deformable DETR, with one level or four, box refinement and two stages.
#ifndef LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_
#define LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family DeformableDetr();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_
