// The three ways to give declared parameters their values.
#ifndef LIBREYOLO_GRAPH_PARAMETERS_H_
#define LIBREYOLO_GRAPH_PARAMETERS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// Returns the declared tensors of `stored` under all their names, sharing memory and keeping their
// precision. Fails, naming the tensor, if one is missing, misshapen, not a float or not finite.
absl::StatusOr<StateDict> LoadParameters(const Declarations& declarations, const StateDict& stored);

// Returns values for training from scratch.
StateDict InitializeParameters(const Declarations& declarations, uint32_t seed);

// Takes from `stored` each tensor that fits and initialises the rest, as a new class count needs.
StateDict TransferParameters(const Declarations& declarations, const StateDict& stored,
                             uint32_t seed);

// Counts of scalar weights. Buffers are not counted.
struct ParameterCounts {
  int64_t trained = 0, frozen = 0;
};
ParameterCounts CountParameters(const Declarations& declarations);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PARAMETERS_H_
