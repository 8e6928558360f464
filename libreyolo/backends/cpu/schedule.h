// Decides where each value of a graph lies and which steps compute them. Feature maps are channels
// last. Slices, reshapes and permutations are views, and the parts of a concatenation are computed
// in place; a copy is scheduled only where strides cannot do that.
#ifndef LIBREYOLO_BACKENDS_CPU_SCHEDULE_H_
#define LIBREYOLO_BACKENDS_CPU_SCHEDULE_H_

#include <optional>
#include <vector>

#include "libreyolo/backends/cpu/fusion.h"
#include "libreyolo/base/view.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

struct Place {
  int buffer = 0;
  Layout layout;
};

struct Schedule {
  struct Buffer {
    int64_t elements = 0;
    std::optional<graph::NodeId> constant;  // The node that it holds, for good.
  };

  struct Step {
    graph::NodeId node;
    bool copy = false;  // Copies reads[0], broadcasting it, rather than computing the node.
    // A convolution reads its sources, then its addend, then its residual.
    std::vector<Place> reads;
    Place write;
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Place> inputs, outputs;  // In the order of the graph's.
};

Schedule MakeSchedule(const graph::Graph& graph, const Fusion& fusion, int batch);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_SCHEDULE_H_
