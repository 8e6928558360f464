// SigLIP 2: an image and a text become vectors in one space.
#ifndef LIBREYOLO_MODELS_SIGLIP2_SIGLIP2_H_
#define LIBREYOLO_MODELS_SIGLIP2_SIGLIP2_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::siglip2 {

Family SigLip2();

}  // namespace libreyolo::models::siglip2

#endif  // LIBREYOLO_MODELS_SIGLIP2_SIGLIP2_H_
