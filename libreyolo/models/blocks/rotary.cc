#include "libreyolo/models/blocks/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

constexpr int kHeadDepth = 64, kPeriods = kHeadDepth / 4;
constexpr double kPi = std::numbers::pi;

Value Rotation::operator()(Value heads) const {
  const Value a = Features(heads, 0, kHeadDepth / 2),
              b = Features(heads, kHeadDepth / 2, kHeadDepth);
  return Concat({a * cosines - b * sines, b * cosines + a * sines}, 3);
}

Rotation PatchRotation(const Scope& s, int prefix, int rows, int columns) {
  s.DeclareModule("RopePositionEmbedding");
  Initializer geometric;
  for (int i = 0; i < kPeriods; ++i)
    geometric.values.push_back(std::pow(100.0f, static_cast<float>(i) / kPeriods));
  const Value periods =
      s.DeclareParameter("periods", {kPeriods}, geometric, Parameter::Role::kBuffer);
  const int tokens = prefix + rows * columns;
  const Value turns = Table(s.graph(), {tokens, 2, 1}, [&](int i) {
    const int patch = i / 2 - prefix;
    const double fraction =
        i % 2 ? (patch % columns + 0.5) / columns : (std::div(patch, columns).quot + 0.5) / rows;
    return patch < 0 ? 0 : 2 * kPi * (2 * fraction - 1);
  });
  const Value angles = Reshape(turns / periods, {1, tokens, 1, kHeadDepth / 2});
  return {Sin(angles), Sin(angles + static_cast<float>(kPi / 2))};
}

Value RotaryAttention(const Scope& s, Value x, const Rotation& rotate, bool dino) {
  const int width = x.features(), heads = width / kHeadDepth;
  Value all = Linear(s / "qkv", x, 3 * width, {.kind = dino ? "LinearKMaskedBias" : "Linear"});
  if (dino) {  // The keys have no bias.
    Initializer keys_off = {.values = std::vector<float>(3 * width, 1)};
    std::fill_n(keys_off.values.begin() + width, width, 0);
    const Value mask =
        (s / "qkv").DeclareParameter("bias_mask", {3 * width}, keys_off, Parameter::Role::kBuffer);
    const std::vector<NodeId>& operands = all.node().inputs;
    all = Linear(x, Value(s.graph(), operands[1]), Value(s.graph(), operands[2]) * mask)
              .Named(all.node().name);
    DeclareDropouts(s, {"attn_drop"});
  }
  DeclareDropouts(s, {"proj_drop"});
  const Value turned = rotate(SplitHeads(Features(all, 0, 2 * width), 2 * heads));
  const Value mixed = Attention(Slice(turned, 2, 0, heads), Slice(turned, 2, heads, 2 * heads),
                                SplitHeads(Features(all, 2 * width, 3 * width), heads));
  return Linear(s / "proj", JoinHeads(mixed.Named(s.name())), width);
}

}  // namespace libreyolo::models
