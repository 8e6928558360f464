#ifndef LIBREYOLO_MODELS_YOLOX_YOLOX_H_
#define LIBREYOLO_MODELS_YOLOX_YOLOX_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family Yolox();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_YOLOX_YOLOX_H_
