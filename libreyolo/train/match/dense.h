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

// Appends the grid cells of one level, row by row.
void AppendCells(ImageSize input, int stride, std::vector<Cell>& cells);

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

// YOLO9's. Each object takes the `most` cells inside it whose score and overlap are best.
std::vector<CellMatch> MatchTaskAligned(const DensePredictions& predictions, const Targets& objects,
                                        size_t most);

// How well each cell fits each object. All three are [objects][cells].
struct Fits {
  int objects, cells;
  const double* overlaps;
  const double* scores;  // For the object's class.
  const bool* inside;
};

// YOLO-NAS's form of the same. A cell that several objects take goes to the one that it overlaps
// most. An object takes none unless its best alignment is above `least`.
std::vector<CellMatch> MatchByFit(const Fits& fits, size_t most, double least);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_MATCH_DENSE_H_
