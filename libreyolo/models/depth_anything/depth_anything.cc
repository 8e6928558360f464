#include "libreyolo/models/depth_anything/depth_anything.h"

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models::depth_anything {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, vit_width, width;
  std::array<int, 4> layers, level_widths;
};

constexpr Size kSizes[] = {
    {"s", 518, 384, 64, {2, 5, 8, 11}, {48, 96, 192, 384}},
    {"b", 518, 768, 128, {2, 5, 8, 11}, {96, 192, 384, 768}},
    {"l", 518, 1024, 256, {4, 11, 17, 23}, {256, 512, 1024, 1024}},
    {"g", 518, 1536, 384, {9, 19, 29, 39}, {1536, 1536, 1536, 1536}},
};
constexpr ResizeOptions kCorners = {.align_corners = true};

Value Residual(const Scope& s, Value x) {
  return BiasedConv(s / "conv2", Relu(BiasedConv(s / "conv1", Relu(x), x.channels(), 3)),
                    x.channels(), 3) +
         x;
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Scope head = s / "depth_head", scratch = head / "scratch";
  std::vector<Value> levels = DinoV2(s / "pretrained", ImageNetStandardized(images), size.vit_width,
                                     {size.layers.begin(), size.layers.end()});
  for (int i = 0; i < 4; ++i) {
    const Scope resizer = head / "resize_layers" / i;
    Value x = BiasedConv(head / "projects" / i, levels[i], size.level_widths[i]);
    if (i != 2)
      x = i < 2 ? TransposedConv(resizer, x, x.channels(), 4 >> i)
                : BiasedConv(resizer, x, x.channels(), 3, 2);
    levels[i] = Conv(scratch / absl::StrCat("layer", i + 1, "_rn"), x, size.width, {.size = 3});
  }
  Value x = levels[3];
  for (int i = 3; i >= 0; --i) {
    const Scope at = scratch / absl::StrCat("refinenet", i + 1);
    const Value lateral = Residual(at / "resConfUnit1", levels[i]);
    // A pointwise convolution commutes with resizing, and is cheaper before it.
    x = BiasedConv(at / "out_conv", Residual(at / "resConfUnit2", i < 3 ? x + lateral : x),
                   size.width);
    x = i > 0 ? Resize(x, levels[i - 1].height(), levels[i - 1].width(), kCorners)
              : Resize(x, 2 * x.height(), 2 * x.width(), kCorners);
  }
  x = Resize(BiasedConv(scratch / "output_conv1", x, size.width / 2, 3), images.height(),
             images.width(), kCorners);
  s.graph().AddOutput("depth",
                      Relu(BiasedConv(scratch / "output_conv2.2",
                                      Relu(BiasedConv(scratch / "output_conv2.0", x, 32, 3)), 1)));
}

Definition Define(const Config& config) {
  return ProportionalMapper(config, Build, {.multiple = 14, .cubic = true});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "depth_head.") || !tensors.Find("pretrained.cls_token"))
    return std::nullopt;
  return Recognized{SizeWith(kSizes, &Size::vit_width, SideOf(tensors, "pretrained.cls_token", 2)),
                    1};
}

}  // namespace

Family DepthAnything() {
  return {"depth_anything", SizesOf(kSizes, {TaskId::kDepth}), nullptr, Define, Recognize};
}

}  // namespace libreyolo::models::depth_anything
