// FOMO, which finds the centres of objects with the start of MobileNetV2.
#ifndef LIBREYOLO_MODELS_FOMO_FOMO_H_
#define LIBREYOLO_MODELS_FOMO_FOMO_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::fomo {

Family Fomo();

}  // namespace libreyolo::models::fomo

#endif  // LIBREYOLO_MODELS_FOMO_FOMO_H_
