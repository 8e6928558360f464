#ifndef LIBREYOLO_MODELS_RTDETR_RTDETR_H_
#define LIBREYOLO_MODELS_RTDETR_RTDETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family RtDetr();
Family RtDetrV2();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_RTDETR_RTDETR_H_
