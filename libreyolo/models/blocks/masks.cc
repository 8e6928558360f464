#include "libreyolo/models/blocks/masks.h"

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::models {

using namespace graph;

namespace {

Value RefinedMap(const Scope& block, Value map) {
  const int width = map.channels();
  const Value mixed =
      Tokens(Conv(block / "dwconv", map, width, {.size = 3, .groups = width, .bias = true}));
  const Value change =
      Gelu(Linear(block / "pwconv1", LayerNorm(block / "norm", mixed, 1e-6f), width));
  return FeatureMapOf(change + Tokens(map), map.height(), map.width());
}

Value MaskQueries(const Scope& s, Value queries, int width) {
  const Scope mlp = s / "query_features_block";
  const Value hidden =
      Gelu(Linear(mlp / "layers.0", LayerNorm(mlp / "norm_in", queries), 4 * width));
  return Linear(s / "query_features_proj", queries + Linear(mlp / "layers.2", hidden, width),
                width);
}

}  // namespace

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
    const Value refined = RefinedMap(s / "blocks" / i, map);
    if (i < applied) map = refined;
  }
  map = BiasedConv(s / "spatial_features_proj", map, width);
  queries = MaskQueries(s, queries, width);
  return MaskProducts(queries, map) + s.DeclareParameter("bias", {1}, {});
}

void AddMaskFactors(const std::string& stage, Value queries, Value map) {
  map.graph().AddOutput("mask_queries." + stage, queries);
  map.graph().AddOutput("mask_map." + stage, map);
}

void TrainMaskHead(const Scope& s, Value map, const std::vector<Value>& layers, Value proposals) {
  const int width = map.channels();
  Value refined = map;
  for (int i = 0; i < std::ssize(layers); ++i) {
    refined = RefinedMap(s / "blocks" / i, refined);
    const Value projected = BiasedConv((s / "spatial_features_proj").Again(i > 0), refined, width);
    AddMaskFactors(std::to_string(i), MaskQueries(s.Again(i > 0), layers[i], width), projected);
  }
  AddMaskFactors("encoder", MaskQueries(s.Again(true), proposals, width), map);
  s.graph().AddOutput("mask_bias", s.DeclareParameter("bias", {1}, {}));
}

void AddMask(const RawOutputs& raw, int query, Detection&, Results& results) {
  const View& logits = raw.outputs[2];
  results.masks.push_back(MaskAbove(logits, query,
                                    LinearTaps(logits.side(2), raw.original_size.height),
                                    LinearTaps(logits.side(3), raw.original_size.width), 0));
}

}  // namespace libreyolo::models
