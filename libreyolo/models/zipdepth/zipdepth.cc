#include "libreyolo/models/zipdepth/zipdepth.h"

#include <array>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::zipdepth {

namespace {

using namespace graph;

constexpr int kGroups = 4;

Value Unit(const Scope& s, Value x, int width, int size = 1, int stride = 1) {
  return Relu(BatchNorm(s / "bn", Conv(s / "conv", x, width, {.size = size, .stride = stride})));
}

Value RepBlock(const Scope& s, Value x, int stride = 1) {
  const int width = stride * x.channels();
  const Value wide = NumberedConvBn(s / "branch_3x3", 0, x, width, {.size = 3, .stride = stride});
  const Value sum = wide + NumberedConvBn(s / "branch_1x1", 0, x, width, {.stride = stride});
  return Relu(stride == 1 ? sum + x : sum);
}

// A wider view for each pixel, and a gate from the means of its row and column.
Value WidenAndGate(const Scope& s, Value x) {
  const int width = x.channels();
  const Value near = Conv(s / "2.branch1", x, width, {.size = 3, .groups = width});
  x = x + BatchNorm(s / "2.bn", near + Conv(s / "2.branch2", x, width,
                                            {.size = 3, .dilation = 2, .groups = width}));
  return x * Sigmoid(NumberedConvBn(s / "3.gate_conv", 0,
                                    Mean(x, x.height(), 1) + Mean(x, 1, x.width()), width,
                                    {.groups = width}));
}

// A gate for each channel, and then a weighted mean of the whole map.
Value AddContext(const Scope& s, Value x) {
  const int width = x.channels(), pixels = x.height() * x.width();
  x = x * Sigmoid(Conv(s / "6.fc.2", Relu(Conv(s / "6.fc.0", Mean(x), width / 8)), width));
  const Value shares =
      Softmax(Reshape(BiasedConv(s / "7.context_weight", x, 1), {x.batch(), 1, pixels}));
  const Value context =
      Mean(x * Reshape(shares * static_cast<float>(pixels), {x.batch(), 1, x.height(), x.width()}));
  return x +
         BiasedConv(s / "7.transform.3",
                    Relu(NumberedConvBn(s / "7.transform", 0, context, width / 4, {.bias = true})),
                    width);
}

// From stride 2 to stride 32.
std::vector<Value> Encoder(const Scope& s, Value x) {
  std::vector<Value> maps = {Unit(s / "stem_half", x, 24, 3, 2)};
  for (int i = 1; i <= 4; ++i) {
    const Scope stage = s / absl::StrCat("stage", i);
    x = i == 1 ? Unit(s / "stem_quarter", maps[0], 48, 3, 2)
               : RepBlock(s / absl::StrCat("down", i), x, 2);
    for (int block = 0; block < (i == 3 ? 6 : 2); ++block) x = RepBlock(stage / block, x);
    maps.push_back(x = i == 2 ? WidenAndGate(stage, x) : i == 3 ? AddContext(stage, x) : x);
  }
  std::vector<Value> scales = {Unit(s / "spp.cv1", x, x.channels() / 4)};
  for (int i = 0; i < 3; ++i) scales.push_back(MaxPool(scales.back(), {5, 1, 2}));
  const Value fine = maps[3], coarse = Unit(s / "spp.cv2", Concat(scales), x.channels());
  maps[3] =
      fine +
      Upsample(
          Conv(s / "cross_scale.low_to_high", coarse, fine.channels(), {.groups = kGroups}) * 0.3f,
          2);
  maps[4] = coarse + Conv(s / "cross_scale.high_to_low", AveragePool(fine, {2, 2}),
                          coarse.channels(), {.groups = kGroups}) *
                         0.3f;
  return maps;
}

// Each of the four pixels that one becomes is a learned mix of its nine neighbours.
Value ConvexDouble(const Scope& s, Value features, Value depth) {
  const int height = depth.height(), width = depth.width();
  const Value logits = BiasedConv(s / 3, Relu(NumberedConvBn(s, 0, features, 8, {.size = 3})), 36);
  const Value shares = Softmax(
      Permute(Reshape(Tokens(logits), {depth.batch(), height * width, 9, 4}), {0, 1, 3, 2}));
  const Value neighbours =
      Conv(RepeatBorder(depth), Table(s.graph(), {9, 1, 3, 3}, [](int i) { return i % 10 == 0; }),
           std::nullopt);
  const Value mixed =
      RowSum(shares * Reshape(Tokens(neighbours), {depth.batch(), height * width, 1, 9}));
  return PixelShuffle(
      FeatureMapOf(Reshape(mixed, {depth.batch(), height * width, 4}), height, width), 2);
}

// For accelerators without that: a learned mix of sharp and smooth doubling.
Value BlendedDouble(const Scope& s, Value features, Value depth) {
  const auto doubled = [](Value x) { return Resize(x, 2 * x.height(), 2 * x.width()); };
  const Value hidden = Relu(NumberedConvBn(s, 3, Relu(NumberedConvBn(s, 0, features, 16)), 16,
                                           {.size = 5, .groups = 16})),
              smooth = doubled(depth);
  return smooth + Sigmoid(doubled(Conv(s / 6, hidden, 1))) * (Upsample(depth, 2) - smooth);
}

void Build(const Scope& s, Value images, const Config& config) {
  const Scope decoder = s / "decoder";
  const std::vector<Value> maps = Encoder(s / "encoder", ImageNetStandardized(images));
  Value x = Unit(decoder / "proj4", maps[4], 288);
  for (int i = 3; i >= 0; --i) {
    const Scope at = decoder / (i > 0 ? absl::StrCat("fuse", i) : "fuse_half");
    const int width = std::array{32, 96, 144, 192}[i];
    const Value coarse = Resize(Conv(at / "proj_low", x, width, {.groups = kGroups}),
                                maps[i].height(), maps[i].width());
    x = Relu(
        BatchNorm(at / "bn", Conv(at / "proj_high", maps[i], width, {.groups = kGroups}) + coarse));
  }
  const Value depth = BiasedConv(decoder / "head_half", x, 1, 3);
  s.graph().AddOutput(
      "depth",
      Relu(config.size == "b" ? ConvexDouble(decoder / "convex_up.mask_pred", x, depth)
                              : BlendedDouble(decoder / "convex_up.where_conv", x, depth)));
}

Definition Define(const Config& config) {
  Definition definition = ProportionalMapper(config, Build, {32});
  definition.unused_tensors = {"mean", "std"};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("encoder.stem_half.conv.weight")) return std::nullopt;
  return Recognized{
      SizeBy(SideOf(tensors, "encoder.stem_half.conv.weight"),
             {{24, HasTensorsUnder(tensors, "decoder.convex_up.where_conv.") ? "bnpu" : "b"}}),
      1};
}

}  // namespace

Family ZipDepth() {
  return {"zipdepth",
          {{"b", 384, TaskId::kDepth}, {"bnpu", 384, TaskId::kDepth}},
          nullptr,
          Define,
          Recognize};
}

}  // namespace libreyolo::models::zipdepth
