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
UnitBox UnitBoxOf(const Box& box, ImageSize size);

struct QueryMatch {
  int query, object;
  friend auto operator<=>(const QueryMatch&, const QueryMatch&) = default;
};
using QueryMatches = std::vector<QueryMatch>;

// The predictions for one image. All values are finite.
struct QueryPredictions {
  std::span<const UnitBox> boxes;
  const float* logits;  // [queries][classes]
  int classes;
};

// One to one, at the least cost. `by_overlap` is for a model that already finds its objects.
QueryMatches MatchQueries(const QueryPredictions& predictions, const Targets& objects,
                          ImageSize size, bool by_overlap);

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
