#ifndef LIBREYOLO_MODELS_YOLOX_UPSTREAM_H_
#define LIBREYOLO_MODELS_YOLOX_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::yolox {

// Megvii's checkpoints have LibreYOLO's names.
std::optional<Recognized> RecognizeYolox(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::yolox

#endif  // LIBREYOLO_MODELS_YOLOX_UPSTREAM_H_
