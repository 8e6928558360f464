// LW-DETR: a plain vision transformer with windows, and a shallow decoder.
#ifndef LIBREYOLO_MODELS_LWDETR_LWDETR_H_
#define LIBREYOLO_MODELS_LWDETR_LWDETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::lwdetr {

Family LwDetr();

}  // namespace libreyolo::models::lwdetr

#endif  // LIBREYOLO_MODELS_LWDETR_LWDETR_H_
