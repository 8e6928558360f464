#include "libreyolo/models/blocks/masks.h"

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::models {

using namespace graph;

Value MaskProducts(Value queries, Value map) {
  const Dim batch = map.batch();
  const Value products =
      MatMul(Reshape(queries, {batch, 1, queries.dim(1), queries.dim(2)}),
             Reshape(map, {batch, 1, map.channels(), map.height() * map.width()}));
  return Reshape(products, {batch, queries.dim(1), map.height(), map.width()});
}

Value MaskHead(const Scope& s, Value map, Value queries, int blocks, int applied) {
  const int width = map.channels();
  for (int i = 0; i < blocks; ++i) {
    const Scope block = s / "blocks" / i;
    const Value mixed =
        Tokens(Conv(block / "dwconv", map, width, {.size = 3, .groups = width, .bias = true}));
    const Value change =
        Gelu(Linear(block / "pwconv1", LayerNorm(block / "norm", mixed, 1e-6f), width));
    if (i < applied) map = FeatureMapOf(change + Tokens(map), map.height(), map.width());
  }
  map = BiasedConv(s / "spatial_features_proj", map, width);
  const Scope mlp = s / "query_features_block";
  const Value hidden =
      Gelu(Linear(mlp / "layers.0", LayerNorm(mlp / "norm_in", queries), 4 * width));
  queries =
      Linear(s / "query_features_proj", queries + Linear(mlp / "layers.2", hidden, width), width);
  return MaskProducts(queries, map) + s.DeclareParameter("bias", {1}, {});
}

void AddMask(const RawOutputs& raw, int query, Detection&, Results& results) {
  const View& logits = raw.outputs[2];
  results.masks.push_back(MaskAbove(logits, query,
                                    LinearTaps(logits.side(2), raw.original_size.height),
                                    LinearTaps(logits.side(3), raw.original_size.width), 0));
}

}  // namespace libreyolo::models
