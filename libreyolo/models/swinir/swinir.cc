#include "libreyolo/models/swinir/swinir.h"

#include <optional>
#include <string_view>

#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/swin.h"

namespace libreyolo::models::swinir {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, groups, heads;
};

constexpr Size kSizes[] = {{"s", 64, 60, 4, 6}, {"m", 64, 180, 6, 6}, {"l", 64, 240, 9, 8}};
constexpr int kWindow = 8;
constexpr float kMeans[] = {0.4488f, 0.4371f, 0.404f};

Value ClosingConv(const Scope& s, Value x, const Size& size) {
  if (size.name != "l") return BiasedConv(s, x, size.width, 3);
  x = LeakyRelu(BiasedConv(s / 0, x, size.width / 4, 3), 0.2f);
  return BiasedConv(s / 4, LeakyRelu(BiasedConv(s / 2, x, size.width / 4), 0.2f), size.width, 3);
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Value means = ByChannel(s.graph(), kMeans),
              first = BiasedConv(s / "conv_first", images - means, size.width, 3);
  Value x = NormPixels(s / "patch_embed.norm", first, 1e-5f);
  const SwinLayout layout(x, {.window = kWindow, .heads = size.heads, .ratio = 2, .fused = true});
  for (int i = 0; i < size.groups; ++i)
    x = ClosingConv(s / "layers" / i / "conv",
                    SwinBlocks(s / "layers" / i / "residual_group.blocks", x, 6, layout), size) +
        x;
  x = ClosingConv(s / "conv_after_body", NormPixels(s / "norm", x, 1e-5f), size) + first;
  x = size.name == "s"
          ? PixelShuffle(BiasedConv(s / "upsample.0", x, 48, 3), 4)
          : EnlargeFourfold(s,
                            LeakyRelu(BiasedConv(s / "conv_before_upsample.0", x, 64, 3), 0.01f));
  s.graph().AddOutput("restored", x + means);
}

Definition Define(const Config& config) {
  Definition definition = Restorer(config, Build, {4, kWindow});
  definition.unused_tensors = {kSwinIndices, kSwinMasks};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "layers.0.residual_group.")) return std::nullopt;
  return Recognized{SizeWith(kSizes, &Size::width, SideOf(tensors, "conv_first.weight")), 1};
}

}  // namespace

Family SwinIr() {
  return {"swinir", SizesOf(kSizes, {TaskId::kRestore}), nullptr, Define, Recognize};
}

}  // namespace libreyolo::models::swinir
