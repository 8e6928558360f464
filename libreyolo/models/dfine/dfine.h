#ifndef LIBREYOLO_MODELS_DFINE_DFINE_H_
#define LIBREYOLO_MODELS_DFINE_DFINE_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::dfine {

Family Dfine();
Family Deim();
Family RtDetrV4();

}  // namespace libreyolo::models::dfine

#endif  // LIBREYOLO_MODELS_DFINE_DFINE_H_
