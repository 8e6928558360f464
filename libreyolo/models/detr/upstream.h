// Takes the names of the original release, which are LibreYOLO's, and those of transformers.
#ifndef LIBREYOLO_MODELS_DETR_UPSTREAM_H_
#define LIBREYOLO_MODELS_DETR_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::detr {

std::optional<Recognized> RecognizeDetr(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::detr

#endif  // LIBREYOLO_MODELS_DETR_UPSTREAM_H_
