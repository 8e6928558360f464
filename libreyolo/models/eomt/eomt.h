// EoMT: a plain vision transformer, whose last layers also carry queries that become masks.
#ifndef LIBREYOLO_MODELS_EOMT_EOMT_H_
#define LIBREYOLO_MODELS_EOMT_EOMT_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::eomt {

Family Eomt();

}  // namespace libreyolo::models::eomt

#endif  // LIBREYOLO_MODELS_EOMT_EOMT_H_
