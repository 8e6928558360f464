// MoGe-2's surface normals.
#ifndef LIBREYOLO_MODELS_MOGE2_MOGE2_H_
#define LIBREYOLO_MODELS_MOGE2_MOGE2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::moge2 {

Family MoGe2();

}  // namespace libreyolo::models::moge2

#endif  // LIBREYOLO_MODELS_MOGE2_MOGE2_H_
