#ifndef LIBREYOLO_MODELS_DETR_DETR_H_
#define LIBREYOLO_MODELS_DETR_DETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::detr {

Family Detr();

}  // namespace libreyolo::models::detr

#endif  // LIBREYOLO_MODELS_DETR_DETR_H_
