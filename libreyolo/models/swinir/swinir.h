// SwinIR, which enlarges images four times.
#ifndef LIBREYOLO_MODELS_SWINIR_SWINIR_H_
#define LIBREYOLO_MODELS_SWINIR_SWINIR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models {

Family SwinIr();

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_SWINIR_SWINIR_H_
