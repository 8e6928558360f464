#ifndef LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_
#define LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family DeimV2();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_
