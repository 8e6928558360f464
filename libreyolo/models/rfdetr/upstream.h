// Upstream's names are LibreYOLO's.
#ifndef LIBREYOLO_MODELS_RFDETR_UPSTREAM_H_
#define LIBREYOLO_MODELS_RFDETR_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::rfdetr {

inline constexpr char kPositionTable[] =
    "backbone.0.encoder.encoder.embeddings.position_embeddings";

std::optional<Recognized> RecognizeRfDetr(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::rfdetr

#endif  // LIBREYOLO_MODELS_RFDETR_UPSTREAM_H_
