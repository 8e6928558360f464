// NAFNet, which removes noise or blur.
#ifndef LIBREYOLO_MODELS_NAFNET_NAFNET_H_
#define LIBREYOLO_MODELS_NAFNET_NAFNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::nafnet {

Family NafNet();

}  // namespace libreyolo::models::nafnet

#endif  // LIBREYOLO_MODELS_NAFNET_NAFNET_H_
