// The Swin transformer, as a classifier.
#ifndef LIBREYOLO_MODELS_SWIN_SWIN_H_
#define LIBREYOLO_MODELS_SWIN_SWIN_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::swin {

Family Swin();

}  // namespace libreyolo::models::swin

#endif  // LIBREYOLO_MODELS_SWIN_SWIN_H_
