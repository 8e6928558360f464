#ifndef LIBREYOLO_MODELS_YOLO9_UPSTREAM_H_
#define LIBREYOLO_MODELS_YOLO9_UPSTREAM_H_

#include <optional>

#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models::yolo9 {

// Takes LibreYOLO's names, and MultimediaTechLab's numbered layers.
std::optional<Recognized> RecognizeYolo9(const StateDict& tensors, const Clues& clues);

std::optional<Recognized> RecognizeYolo9EndToEnd(const StateDict& tensors, const Clues& clues);
std::optional<Recognized> RecognizeYolo9P2(const StateDict& tensors, const Clues& clues);

}  // namespace libreyolo::models::yolo9

#endif  // LIBREYOLO_MODELS_YOLO9_UPSTREAM_H_
