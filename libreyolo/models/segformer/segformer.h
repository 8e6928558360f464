// SegFormer, which gives each pixel a class.
#ifndef LIBREYOLO_MODELS_SEGFORMER_SEGFORMER_H_
#define LIBREYOLO_MODELS_SEGFORMER_SEGFORMER_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::segformer {

Family SegFormer();

}  // namespace libreyolo::models::segformer

#endif  // LIBREYOLO_MODELS_SEGFORMER_SEGFORMER_H_
