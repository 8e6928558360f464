// Takes LibreYOLO's names, and those of both upstream versions.
#ifndef LIBREYOLO_MODELS_RTDETR_UPSTREAM_H_
#define LIBREYOLO_MODELS_RTDETR_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::rtdetr {

std::optional<Recognized> RecognizeRtDetr(const StateDict& tensors, const Clues& clues);
std::optional<Recognized> RecognizeRtDetrV2(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::rtdetr

#endif  // LIBREYOLO_MODELS_RTDETR_UPSTREAM_H_
