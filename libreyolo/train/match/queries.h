// Which queries answer for which objects, and the noisy queries that teach a decoder to denoise.
#ifndef LIBREYOLO_TRAIN_MATCH_QUERIES_H_
#define LIBREYOLO_TRAIN_MATCH_QUERIES_H_

#include <array>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/train/batch.h"

namespace libreyolo::train {

// The centre and size, in 0..1.
using UnitBox = std::array<float, 4>;
// For a rotated object, they are those of its rotated box.
UnitBox UnitBoxOf(const Target& object, ImageSize size);
// A rotated object's box in the unit square.
RotatedBox UnitRotatedBoxOf(const Target& object, ImageSize size);

struct QueryMatch {
  int query, object;
  friend auto operator<=>(const QueryMatch&, const QueryMatch&) = default;
};
using QueryMatches = std::vector<QueryMatch>;

// The predictions for one image. All values are finite.
struct QueryPredictions {
  std::span<const UnitBox> boxes;
  const float* logits;  // [queries][columns]
  int columns;
  int first_column = 0;          // That of class 0.
  const float* costs = nullptr;  // Further ones, as [queries][objects].
};

enum class MatchCost {
  kFocal,
  kOverlap,  // For a model that already finds its objects.
  kSoftmax,  // The logits are then the logarithms of probabilities.
};

// One to one, at the least cost.
QueryMatches MatchQueries(const QueryPredictions& predictions, const Targets& objects,
                          ImageSize size, MatchCost kind);

// For each query in `all`, the object that it has most often, and of equals the first.
QueryMatches Consensus(QueryMatches all);

// A group has a slightly moved copy of each object, and then one moved too far to count.
struct Denoising {
  // `unit()` draws from 0..1.
  Denoising(const Batch& batch, int classes, absl::FunctionRef<float()> unit);

  int count() const { return groups * group_size; }
  QueryMatches MatchesOf(const Targets& objects) const;

  int groups = 0, group_size = 0;
  Tensor class_ids;  // [images, count], int64. Padding has the class after the last.
  Tensor boxes;      // [images, count, 4]
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_MATCH_QUERIES_H_
