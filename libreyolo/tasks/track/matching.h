// Pairing boxes that overlap, in a time that grows with the overlaps and not with all pairs.
#ifndef LIBREYOLO_TASKS_TRACK_MATCHING_H_
#define LIBREYOLO_TASKS_TRACK_MATCHING_H_

#include <span>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

struct Pairing {
  int row = 0, column = 0;
  double gain = 0;
};

// The pairs of a row and a column whose boxes meet, with their IoU as the gain, sorted by row.
// Boxes that are empty or not finite meet none.
std::vector<Pairing> OverlappingPairs(std::span<const Box> rows, std::span<const Box> columns);

// Chooses pairings that share no row or column, with the greatest total gain. Both lists are sorted
// by row.
std::vector<Pairing> BestPairings(std::span<const Pairing> candidates, int rows, int columns);

// Whether a box is finite and not empty.
bool IsProperBox(const Box& box);
// In double precision. Requires proper boxes.
double ExactIou(const Box& a, const Box& b);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_MATCHING_H_
