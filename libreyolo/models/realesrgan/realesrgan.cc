#include "libreyolo/models/realesrgan/realesrgan.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"

namespace libreyolo::models::realesrgan {

namespace {

using namespace graph;

constexpr int kWidth = 64;

Value DenseBlock(const Scope& s, Value x) {
  Value all = x;
  for (int i = 1; i < 5; ++i)
    all = Concat({all, LeakyRelu(BiasedConv(s / absl::StrCat("conv", i), all, 32, 3), 0.2f)});
  return BiasedConv(s / "conv5", all, kWidth, 3) * 0.2f + x;
}

Value Deep(const Scope& s, Value images) {
  const Value first = BiasedConv(s / "conv_first", images, kWidth, 3);
  Value x = first;
  for (int i = 0; i < 23; ++i) {
    const Value before = x;
    for (const char* name : {"rdb1", "rdb2", "rdb3"}) x = DenseBlock(s / "body" / i / name, x);
    x = x * 0.2f + before;
  }
  return EnlargeFourfold(s, BiasedConv(s / "conv_body", x, kWidth, 3) + first);
}

Value Compact(const Scope& s, Value images) {
  constexpr int kLast = 66;
  Value x = images;
  for (int i = 0; i < kLast; i += 2) {
    x = BiasedConv(s / i, x, kWidth, 3);
    x = PRelu(
        x, Reshape((s / (i + 1)).DeclareParameter("weight", {kWidth}, Initializer::Constant(0.25f)),
                   {kWidth, 1, 1}));
  }
  return PixelShuffle(BiasedConv(s / kLast, x, 48, 3), 4) + Upsample(images, 4);
}

void Build(const Scope& s, Value images, const Config& config) {
  s.graph().AddOutput("restored",
                      config.size == "x4t"
                          ? Compact(s / "body", images)
                          : Deep(s, config.size == "x2" ? PixelUnshuffle(images, 2) : images));
}

Definition Define(const Config& config) {
  return Restorer(config, Build, config.size == "x2" ? Restoration{2, 2} : Restoration{4});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (SideOf(tensors, "body.66.weight") == 48) return Recognized{"x4t", 1};
  if (!tensors.Find("body.0.rdb1.conv1.weight")) return std::nullopt;
  return Recognized{SizeBy(SideOf(tensors, "conv_first.weight", 1), {{3, "x4"}, {12, "x2"}}), 1};
}

}  // namespace

Family RealEsrgan() {
  return {
      "realesrgan",
      {{"x4t", 64, TaskId::kRestore}, {"x4", 64, TaskId::kRestore}, {"x2", 64, TaskId::kRestore}},
      nullptr,
      Define,
      Recognize};
}

}  // namespace libreyolo::models::realesrgan
