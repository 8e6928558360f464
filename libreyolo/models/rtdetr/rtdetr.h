#ifndef LIBREYOLO_MODELS_RTDETR_RTDETR_H_
#define LIBREYOLO_MODELS_RTDETR_RTDETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::rtdetr {

Family RtDetr();
Family RtDetrV2();

}  // namespace libreyolo::models::rtdetr

#endif  // LIBREYOLO_MODELS_RTDETR_RTDETR_H_
