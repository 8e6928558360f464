// The three families have the same tensors, so the file must say which it is, at least in its name.
#ifndef LIBREYOLO_MODELS_DFINE_UPSTREAM_H_
#define LIBREYOLO_MODELS_DFINE_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::dfine {

std::optional<Recognized> RecognizeDfine(const StateDict& tensors, const Clues& clues);
std::optional<Recognized> RecognizeDeim(const StateDict& tensors, const Clues& clues);
std::optional<Recognized> RecognizeRtDetrV4(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::dfine

#endif  // LIBREYOLO_MODELS_DFINE_UPSTREAM_H_
