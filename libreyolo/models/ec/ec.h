// EdgeCrafter, for boxes, masks and poses.
#ifndef LIBREYOLO_MODELS_EC_EC_H_
#define LIBREYOLO_MODELS_EC_EC_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::ec {

Family EdgeCrafter();

}  // namespace libreyolo::models::ec

#endif  // LIBREYOLO_MODELS_EC_EC_H_
