#ifndef LIBREYOLO_GRAPH_DIM_H_
#define LIBREYOLO_GRAPH_DIM_H_

#include <cstdint>
#include <vector>

#include "absl/log/absl_check.h"
#include "libreyolo/base/tensor.h"

namespace libreyolo::graph {

// The length of an axis: a constant, or a multiple of the batch. The latter never converts to an
// integer while a graph is built, so one graph holds for every batch.
class Dim {
 public:
  constexpr Dim(int64_t length) : factor_(length) {}
  static constexpr Dim Batch() { return Dim(1, true); }

  bool batched() const { return batched_; }
  int64_t fixed() const {
    ABSL_CHECK(!batched_) << "This axis depends on the batch.";
    return factor_;
  }
  int64_t ForBatch(int64_t batch) const { return batched_ ? factor_ * batch : factor_; }

  friend Dim operator*(Dim a, Dim b) {
    ABSL_CHECK(!a.batched_ || !b.batched_);
    return Dim(a.factor_ * b.factor_, a.batched_ || b.batched_);
  }
  friend bool operator==(const Dim&, const Dim&) = default;

 private:
  constexpr Dim(int64_t factor, bool batched) : factor_(factor), batched_(batched) {}

  int64_t factor_;
  bool batched_ = false;
};

using Dims = std::vector<Dim>;

inline Shape ShapeForBatch(const Dims& dims, int64_t batch) {
  Shape shape;
  shape.reserve(dims.size());
  for (const Dim dim : dims) shape.push_back(dim.ForBatch(batch));
  return shape;
}

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_DIM_H_
