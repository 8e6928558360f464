// L2CS-Net, which tells where one face at a time looks.
#ifndef LIBREYOLO_MODELS_L2CS_L2CS_H_
#define LIBREYOLO_MODELS_L2CS_L2CS_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::l2cs {

Family L2cs();

}  // namespace libreyolo::models::l2cs

#endif  // LIBREYOLO_MODELS_L2CS_L2CS_H_
