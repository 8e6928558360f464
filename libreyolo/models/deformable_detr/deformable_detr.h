// Deformable DETR, with one level or four, box refinement and two stages.
#ifndef LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_
#define LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::deformable_detr {

Family DeformableDetr();

}  // namespace libreyolo::models::deformable_detr

#endif  // LIBREYOLO_MODELS_DEFORMABLE_DETR_DEFORMABLE_DETR_H_
