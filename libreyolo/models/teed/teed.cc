#include "libreyolo/models/teed/teed.h"

#include <optional>
#include <vector>

#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::teed {

namespace {

using namespace graph;

constexpr float kBgrMeans[] = {103.939f, 116.779f, 123.68f};

// x tanh(log(1 + sigmoid(x))), where tanh(log(u)) is 1 - 2 / (u u + 1).
Value Smish(Value x) {
  const Value u = Sigmoid(x) + 1;
  return x * (Scalar(x.graph(), -2) / (u * u + 1) + 1);
}

// To one channel, doubled `doublings` times.
Value Enlarge(const Scope& s, Value x, int doublings) {
  for (int i = 0; i < doublings; ++i) {
    const int width = i + 1 == doublings ? 1 : 16;
    x = TransposedConv(s / "features" / (3 * i + 2),
                       Smish(BiasedConv(s / "features" / (3 * i), x, width)), width, 2,
                       1 << doublings);
  }
  return x;
}

// Its first convolution pads by two, and its second not at all.
Value DenseLayer(const Scope& s, Value x) {
  x = Conv(s / "conv1", Smish(x), 48, {.size = 3, .bias = true, .padding = 2});
  return Conv(s / "conv2", Smish(x), 48, {.size = 3, .bias = true, .padding = 0});
}

void Build(const Scope& root, Value images, const Config&) {
  const Scope s = root / "core";
  Value x = Concat({Slice(images, 1, 2, 3), Slice(images, 1, 1, 2), Slice(images, 1, 0, 1)}) * 255 -
            ByChannel(s.graph(), kBgrMeans);
  const Value first = Smish(
      BiasedConv(s / "block_1.conv2", Smish(BiasedConv(s / "block_1.conv1", x, 16, 3, 2)), 16, 3));
  const Value second = BiasedConv(s / "block_2.conv2",
                                  Smish(BiasedConv(s / "block_2.conv1", first, 32, 3)), 32, 3),
              pooled = MaxPool(second, {3, 2, 1});
  x = DenseLayer(s / "dblock_3.denselayer1",
                 pooled + BiasedConv(s / "side_1.conv", first, 32, 1, 2));
  const Value third = (x + BiasedConv(s / "pre_dense_3.conv", pooled, 48)) * 0.5f;
  x = Concat({Enlarge(s / "up_block_1", first, 1), Enlarge(s / "up_block_2", second, 1),
              Enlarge(s / "up_block_3", third, 2)});
  x = Conv(s / "block_cat.DWconv1", Smish(x), 24, {.size = 3, .groups = 3, .bias = true});
  x = x + Conv(s / "block_cat.DWconv2", Smish(x), 24, {.size = 3, .groups = 24, .bias = true});
  s.graph().AddOutput(
      "edges", Sigmoid(Smish(Conv(x, Expand(Scalar(s.graph(), 1), {1, 24, 1, 1}), std::nullopt))));
}

Definition Define(const Config& config) {
  Definition definition = StretchedMapper(config, Build, {}, /*sigmoid=*/false);
  definition.stride = 4;
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (tensors.Find("block_cat.DWconv2.weight"))
    return Recognized{"t", 1, Renamed(tensors, {{"^", "core."}})};
  return tensors.Find("core.block_cat.DWconv2.weight") ? std::optional(Recognized{"t", 1})
                                                       : std::nullopt;
}

}  // namespace

Family Teed() { return {"teed", {{"t", 352, TaskId::kEdge}}, nullptr, Define, Recognize}; }

}  // namespace libreyolo::models::teed
