#ifndef LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_
#define LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::deimv2 {

Family DeimV2();

}  // namespace libreyolo::models::deimv2

#endif  // LIBREYOLO_MODELS_DEIMV2_DEIMV2_H_
