// LW-DETR: a plain vision transformer with windows, and a shallow decoder.
#ifndef LIBREYOLO_MODELS_LWDETR_LWDETR_H_
#define LIBREYOLO_MODELS_LWDETR_LWDETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family LwDetr();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_LWDETR_LWDETR_H_
