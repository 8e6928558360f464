// EdgeCrafter, for boxes, masks and poses.
#ifndef LIBREYOLO_MODELS_EC_EC_H_
#define LIBREYOLO_MODELS_EC_EC_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family EdgeCrafter();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_EC_EC_H_
