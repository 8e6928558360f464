// NAFNet, which removes noise or blur.
#ifndef LIBREYOLO_MODELS_NAFNET_NAFNET_H_
#define LIBREYOLO_MODELS_NAFNET_NAFNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family NafNet();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_NAFNET_NAFNET_H_
