// Which cells of a dense head answer for which objects, in one image.
#ifndef LIBREYOLO_TRAIN_MATCH_DENSE_H_
#define LIBREYOLO_TRAIN_MATCH_DENSE_H_

#include <span>
#include <vector>

#include "libreyolo/train/batch.h"

namespace libreyolo::train {

struct Cell {
  float x, y;  // The cell's centre, in pixels.
  float stride;
};

// The grid cells of the levels at strides 8, 16 and 32, row by row.
std::vector<Cell> CellsOf(ImageSize input);

struct DensePredictions {
  std::span<const Cell> cells;
  const Box* boxes;
  const float* scores;  // [cells][classes], as probabilities.
  int classes;
};

struct CellMatch {
  int cell, object;
  float quality;  // The target of its class's score.
};

// YOLOX's. Each object takes its cheapest cells nearby, as many as their overlaps add up to.
std::vector<CellMatch> MatchSimOta(const DensePredictions& predictions, const Targets& objects);

// YOLO9's. Each object takes the ten cells inside it whose score and overlap are best.
std::vector<CellMatch> MatchTaskAligned(const DensePredictions& predictions,
                                        const Targets& objects);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_MATCH_DENSE_H_
