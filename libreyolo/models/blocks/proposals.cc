#include "libreyolo/models/blocks/proposals.h"

#include <vector>

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

namespace {

constexpr MlpOptions kPlainRelu = {.activation_is_module = false};

// Moves and resizes boxes in proportion to their size.
Value Adjust(Value boxes, Value change) {
  const Value size = Features(boxes, 2, 4);
  return Concat(
      {size * Features(change, 0, 2) + Features(boxes, 0, 2), size * Exp(Features(change, 2, 4))},
      2);
}

Proposals Propose(const Scope& s, const Memory& memory, const Anchors& anchors, int group,
                  const ProposalOptions& options) {
  const int width = memory.tokens.features();
  const Value projected = Linear(s / "enc_output" / group, memory.tokens * anchors.valid, width);
  const Value candidates = LayerNorm(s / "enc_output_norm" / group, projected);
  const Value scores = ClassScores(s / "enc_out_class_embed" / group, candidates, options.columns);
  const Value chosen = BestTokens(scores, options.queries), x = Gather(candidates, chosen);
  const Value change = Mlp(s / "enc_out_bbox_embed" / group, x, {width, width, 4}, kPlainRelu);
  return {x, Gather(scores, chosen), Adjust(Gather(anchors.boxes, chosen), change)};
}

}  // namespace

Value ProjectLevel(const Scope& s, const std::vector<Value>& maps, int width, Unit unit) {
  std::vector<Value> parts = {unit(s / "0.cv1", Concat(maps), width, 1)};
  Value x = Slice(parts[0], 1, width / 2, width);
  for (int i = 0; i < 3; ++i) {
    for (const char* name : {"cv1", "cv2"}) x = unit(s / "0.m" / i / name, x, width / 2, 3);
    parts.push_back(x);
  }
  return NormPixels(s / 1, unit(s / "0.cv2", Concat(parts), width, 1));
}

ProposedQueries ProposeQueries(const Scope& s, const Memory& memory,
                               const ProposalOptions& options) {
  const int width = memory.tokens.features(), count = options.groups * options.queries;
  const Anchors anchors(memory);
  std::vector<Value> tokens, logits, places;
  for (int group = 0; group < kQueryGroups; ++group) {
    const Proposals part = Propose(s / "transformer", memory, anchors, group, options);
    if (group >= options.groups) continue;
    tokens.push_back(part.x);
    logits.push_back(part.logits);
    places.push_back(part.boxes);
  }
  const auto joined = [](const std::vector<Value>& parts) {
    return parts.size() == 1 ? parts[0] : Concat(parts);
  };
  const Proposals all = {joined(tokens), joined(logits), joined(places)};
  const Value proposals = Detach(all.boxes);

  const auto first_rows = [&](const char* name, int features) {
    const int rows = options.table_rows > 0 ? options.table_rows : kQueryGroups * options.queries;
    Value table = Embedding(s / name, rows, features);
    // As in Python, a table that is too short is repeated.
    if (rows < count) table = Concat(std::vector((count + rows - 1) / rows, table), 0);
    return ForEachImage(Reshape(Slice(table, 0, 0, count), {1, count, features}), proposals);
  };
  // A small input has fewer proposals than there are queries. The other queries keep their boxes.
  const Value learned = first_rows("refpoint_embed", 4);
  const int proposed = proposals.dim(1);
  Value boxes = Adjust(proposals, Slice(learned, 1, 0, proposed));
  if (proposed < count) boxes = Concat({boxes, Slice(learned, 1, proposed, count)}, 1);
  const Value positions = Mlp(s / "transformer.decoder.ref_point_head",
                              PlaceEmbedding(boxes, width / 2), {width, width}, kPlainRelu);
  return {first_rows("query_feat", width), boxes, positions, all};
}

Value ProposalAttention(const Scope& s, Value queries, Value boxes, const Memory& memory,
                        const ProposalOptions& options) {
  return DeformableAttention(s, queries, boxes, memory,
                             {.points = std::vector(memory.levels.size(), options.points),
                              .heads = queries.features() / 16,
                              .stores_scales = false});
}

Value ProposalLayer(const Scope& s, const ProposedQueries& queries, const Memory& memory,
                    const ProposalOptions& options) {
  DeclareDropouts(s, {"dropout", "dropout1", "dropout2", "dropout3"});
  Value x = queries.x;
  const auto grouped = [&](Value all) {
    return options.groups > 1 ? InGroups(all, options.queries) : all;
  };
  const Value placed = grouped(x + queries.positions);
  const Value seen = MultiheadAttention(s / "self_attn", placed, placed, grouped(x),
                                        x.features() / 32, {}, {options.fused});
  x = LayerNorm(s / "norm1", x + (options.groups > 1 ? Ungrouped(seen) : seen));
  x = x +
      ProposalAttention(s / "cross_attn", x + queries.positions, queries.boxes, memory, options);
  return LayerNorm(s / "norm3", AddFeedForward(s, LayerNorm(s / "norm2", x), 2048, kPlainRelu));
}

Value FinishQueries(const Scope& s, ProposedQueries& queries, const ProposalOptions& options) {
  const int width = queries.x.features();
  queries.x = LayerNorm(s / "transformer.decoder.norm", queries.x);
  const Value logits = ClassScores(s / "class_embed", queries.x, options.columns);
  queries.boxes =
      Adjust(queries.boxes, Mlp(s / "bbox_embed", queries.x, {width, width, 4}, kPlainRelu));
  return logits;
}

}  // namespace libreyolo::models
