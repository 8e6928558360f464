// Depth Anything V2: DINOv2 under a dense prediction head.
#ifndef LIBREYOLO_MODELS_DEPTH_ANYTHING_DEPTH_ANYTHING_H_
#define LIBREYOLO_MODELS_DEPTH_ANYTHING_DEPTH_ANYTHING_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::depth_anything {

Family DepthAnything();

}  // namespace libreyolo::models::depth_anything

#endif  // LIBREYOLO_MODELS_DEPTH_ANYTHING_DEPTH_ANYTHING_H_
