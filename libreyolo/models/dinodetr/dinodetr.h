// DINO, the detector, on ResNet-50 or Swin-L.
#ifndef LIBREYOLO_MODELS_DINODETR_DINODETR_H_
#define LIBREYOLO_MODELS_DINODETR_DINODETR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::dinodetr {

Family DinoDetr();

}  // namespace libreyolo::models::dinodetr

#endif  // LIBREYOLO_MODELS_DINODETR_DINODETR_H_
