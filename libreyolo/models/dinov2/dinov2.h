// DINOv2-small's class token, as an image's embedding.
#ifndef LIBREYOLO_MODELS_DINOV2_DINOV2_H_
#define LIBREYOLO_MODELS_DINOV2_DINOV2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::dinov2 {

Family DinoV2Embedder();

}  // namespace libreyolo::models::dinov2

#endif  // LIBREYOLO_MODELS_DINOV2_DINOV2_H_
