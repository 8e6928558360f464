// BiRefNet, which cuts out the foreground, and FeyNobg, which is deeper.
#ifndef LIBREYOLO_MODELS_BIREFNET_BIREFNET_H_
#define LIBREYOLO_MODELS_BIREFNET_BIREFNET_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::birefnet {

Family BiRefNet();
Family FeyNobg();

}  // namespace libreyolo::models::birefnet

#endif  // LIBREYOLO_MODELS_BIREFNET_BIREFNET_H_
