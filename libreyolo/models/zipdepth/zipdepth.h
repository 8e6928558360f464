// ZipDepth, a small convolutional network for depth.
#ifndef LIBREYOLO_MODELS_ZIPDEPTH_ZIPDEPTH_H_
#define LIBREYOLO_MODELS_ZIPDEPTH_ZIPDEPTH_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::zipdepth {

Family ZipDepth();

}  // namespace libreyolo::models::zipdepth

#endif  // LIBREYOLO_MODELS_ZIPDEPTH_ZIPDEPTH_H_
