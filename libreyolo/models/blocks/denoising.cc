#include "libreyolo/models/blocks/denoising.h"

#include <cmath>

#include "libreyolo/graph/ops.h"

namespace libreyolo::models {

using namespace graph;

std::optional<Value> AddNoisyQueries(Value class_embedding, DenoisingShape shape, Value& x,
                                     Value& boxes) {
  if (shape.groups == 0) return std::nullopt;
  Graph& graph = x.graph();
  const int noisy = shape.groups * shape.group_size, all = noisy + x.dim(1),
            classes = class_embedding.dim(0) - 1;
  const Value rows = Reshape(class_embedding, {1, classes + 1, x.features()});
  const Value table =  // The last row is for padding, and never learns.
      Concat({Slice(rows, 1, 0, classes), Detach(Slice(rows, 1, classes, classes + 1))});
  x = Concat({Gather(table, Input(graph, "noisy_classes", {x.batch(), noisy}, DType::kInt64)), x});
  boxes = Concat({Input(graph, "noisy_boxes", {x.batch(), noisy, 4}), boxes});
  return Table(graph, {all, all}, [&](int i) {
    const int query = i / all, key = i % all;
    return key >= noisy || key / shape.group_size == query / shape.group_size ? 0 : -INFINITY;
  });
}

}  // namespace libreyolo::models
