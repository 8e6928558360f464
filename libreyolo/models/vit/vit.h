// The vision transformer, and DeiT, which differs only in the colours that it expects.
#ifndef LIBREYOLO_MODELS_VIT_VIT_H_
#define LIBREYOLO_MODELS_VIT_VIT_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::vit {

Family Vit();
Family Deit();

}  // namespace libreyolo::models::vit

#endif  // LIBREYOLO_MODELS_VIT_VIT_H_
