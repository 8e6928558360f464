// SwinIR, which enlarges images four times.
#ifndef LIBREYOLO_MODELS_SWINIR_SWINIR_H_
#define LIBREYOLO_MODELS_SWINIR_SWINIR_H_

#include "libreyolo/models/family.h"

namespace libreyolo::models::swinir {

Family SwinIr();

}  // namespace libreyolo::models::swinir

#endif  // LIBREYOLO_MODELS_SWINIR_SWINIR_H_
