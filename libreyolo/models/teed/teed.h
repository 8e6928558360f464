// TEED, a tiny edge detector.
#ifndef LIBREYOLO_MODELS_TEED_TEED_H_
#define LIBREYOLO_MODELS_TEED_TEED_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::teed {

Family Teed();

}  // namespace libreyolo::models::teed

#endif  // LIBREYOLO_MODELS_TEED_TEED_H_
