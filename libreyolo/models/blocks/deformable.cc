#include "libreyolo/models/blocks/deformable.h"

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

namespace {

Value Positions(Value map, const EncoderOptions& options) {
  const int rows = map.height(), columns = map.width(), half = kDeformableWidth / 2;
  const auto waves = [&](int length, Shape shape) {
    return Expand(Table(map.graph(), std::move(shape),
                        [&](int i) {
                          const auto [place, feature] = std::div(i, half);
                          const double angle =
                              2 * std::numbers::pi * (place + options.offset) / (length + 1e-6) /
                              std::pow(options.temperature, (feature - feature % 2) / (1.0 * half));
                          return feature % 2 ? std::cos(angle) : std::sin(angle);
                        }),
                  {rows, columns, half});
  };
  return Reshape(Concat({waves(rows, {rows, 1, half}), waves(columns, {1, columns, half})}, 2),
                 {1, rows * columns, kDeformableWidth});
}

}  // namespace

Value Sampled(const Scope& s, Value queries, Value places, const Memory& memory) {
  return DeformableAttention(
      s, queries, places, memory,
      {.points = std::vector(memory.levels.size(), 4), .stores_scales = false});
}

std::pair<Memory, Value> ProjectLevels(const Scope& s, Value by_level,
                                       const std::vector<Value>& maps,
                                       const EncoderOptions& options) {
  std::vector<Value> levels, tables;
  for (int i = 0; i < options.levels; ++i) {
    const Scope at = s / i;
    levels.push_back(GroupNorm(
        at / 1, i < std::ssize(maps) ? BiasedConv(at / 0, maps[i], kDeformableWidth)
                                     : BiasedConv(at / 0, maps.back(), kDeformableWidth, 3, 2)));
    tables.push_back(Positions(levels[i], options) + Slice(by_level, 0, i, i + 1));
  }
  return {Memory(levels), Concat(tables)};
}

Memory DeformableEncoder(const Scope& s, const std::vector<Value>& maps,
                         const EncoderOptions& options) {
  const Value by_level =
      (s / "transformer")
          .DeclareParameter("level_embed", {options.levels, kDeformableWidth}, {-1, 1});
  auto [memory, positions] = ProjectLevels(s / "input_proj", by_level, maps, options);
  const Value centres = CentresOf(memory);
  for (int i = 0; i < kDeformableLayers; ++i) {
    const Scope at = s / "transformer.encoder.layers" / i;
    const Value x = LayerNorm(
        at / "norm1",
        memory.tokens + Sampled(at / "self_attn", memory.tokens + positions, centres, memory));
    memory.tokens = LayerNorm(at / "norm2", AddFeedForward(at, x, options.feed_forward, {}));
  }
  return memory;
}

Value DeformableDecoderLayer(const Scope& s, Value x, Value positions, Value places,
                             const Memory& memory, int feed_forward) {
  x = LayerNorm(s / "norm2", AddSelfAttention(s, x, positions));
  x = LayerNorm(s / "norm1", x + Sampled(s / "cross_attn", x + positions, places, memory));
  return LayerNorm(s / "norm3", AddFeedForward(s, x, feed_forward, {}));
}

Value Candidates(const Scope& s, const Memory& memory, const Anchors& anchors) {
  return LayerNorm(s / "enc_output_norm",
                   Linear(s / "enc_output", memory.tokens * anchors.valid, kDeformableWidth));
}

}  // namespace libreyolo::models
