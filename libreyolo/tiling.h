// Finds small objects in a large image, by predicting on overlapping tiles and merging their boxes.
//
//   const libreyolo::Predictor tiled = {.model = model, .tile_overlap = 0.2};
//   absl::StatusOr<std::vector<libreyolo::Results>> results = tiled.Predict(images);
#ifndef LIBREYOLO_TILING_H_
#define LIBREYOLO_TILING_H_

#include "libreyolo/pipeline/predictor.h"  // IWYU pragma: export

#endif  // LIBREYOLO_TILING_H_
