#ifndef LIBREYOLO_MODELS_YOLOX_YOLOX_H_
#define LIBREYOLO_MODELS_YOLOX_YOLOX_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::yolox {

Family Yolox();

}  // namespace libreyolo::models::yolox

#endif  // LIBREYOLO_MODELS_YOLOX_YOLOX_H_
