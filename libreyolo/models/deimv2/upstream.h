// Upstream's names are LibreYOLO's.
#ifndef LIBREYOLO_MODELS_DEIMV2_UPSTREAM_H_
#define LIBREYOLO_MODELS_DEIMV2_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::deimv2 {

std::optional<Recognized> RecognizeDeimV2(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::deimv2

#endif  // LIBREYOLO_MODELS_DEIMV2_UPSTREAM_H_
