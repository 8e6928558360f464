#include "libreyolo/models/blocks/vit_backbone.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "libreyolo/models/blocks/rotary.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum VitBackboneOptions::Kind;

constexpr int kPatch = 16, kLayers = 12;

Value FeedForward(const Scope& s, Value x, bool swiglu) {
  const int width = x.features();
  if (swiglu) {
    const Value gate = Silu(Linear(s / "w1", x, 4 * width));
    return Linear(s / "w3", gate * Linear(s / "w2", x, 4 * width), width);
  }
  DeclareDropouts(s, {"drop"});
  return Linear(s / "fc2", Activate(s / "act", Linear(s / "fc1", x, 4 * width), Activation::kGelu),
                width);
}

// Returns the patches after three of the layers, as feature maps.
std::vector<Value> Transformer(const Scope& s, Value images, const VitBackboneOptions& options) {
  const bool dino = options.kind != kDistilled;
  const int width = options.width, prefix = dino ? 5 : 1;
  const float eps = dino ? 1e-5f : 1e-6f;
  const Initializer small = {-0.03f, 0.03f};
  const Value patches = PatchEmbedding(s / "patch_embed.proj", images, width, kPatch);
  std::vector<Value> parts = {
      ForEachImage(s.DeclareParameter("cls_token", {1, 1, width}, small), images)};
  if (dino) {
    parts.push_back(
        ForEachImage(s.DeclareParameter("storage_tokens", {1, prefix - 1, width}, small), images));
    s.DeclareParameter("mask_token", {1, width}, {});
    for (const char* name : {"patch_embed.norm", "head"}) (s / name).DeclareModule("Identity");
  }
  parts.push_back(Tokens(patches));
  Value x = Concat(parts, 1);
  const Rotation rotate =
      PatchRotation(s / "rope_embed", prefix, patches.height(), patches.width());
  const auto scaled = [&](const Scope& at, Value branch) {
    if (!dino) return branch;
    at.DeclareModule("LayerScale");
    return branch * at.DeclareParameter("gamma", {width}, Initializer::Constant(1e-5f));
  };
  std::vector<Value> maps;
  for (int i = 0; i < kLayers; ++i) {
    const Scope block = s / "blocks" / i;
    if (!dino) (block / "drop_path").DeclareModule("Identity");
    x = x +
        scaled(block / "ls1",
               RotaryAttention(block / "attn", LayerNorm(block / "norm1", x, eps), rotate, dino));
    x = x + scaled(block / "ls2", FeedForward(block / "mlp", LayerNorm(block / "norm2", x, eps),
                                              options.kind == kDinoV3Swiglu));
    if (dino ? i >= 5 && i % 3 == 2 : i % 4 == 3) {
      const Value out = dino ? LayerNorm((s / "norm").Again(!maps.empty()), x, eps) : x;
      maps.push_back(
          FeatureMapOf(Slice(out, 1, prefix, out.dim(1)), patches.height(), patches.width()));
    }
  }
  return maps;
}

}  // namespace

std::vector<Value> VitBackbone(const Scope& s, Value images, const VitBackboneOptions& options,
                               int out_width) {
  std::vector<Value> maps =
      Transformer(s / (options.kind == kDistilled ? "dinov3._model" : "dinov3"), images, options);
  maps[0] = Resize(maps[0], 2 * maps[0].height(), 2 * maps[0].width());
  maps[2] = AveragePool(maps[2], {2, 2});

  const auto halve = [](const Scope& at, int first, Value x, int width) {
    return BatchNorm(at / (first + 1), Conv(at / first, x, width, {.size = 3, .stride = 2}), {},
                     "SyncBatchNorm");
  };
  const Scope stem = s / "sta.stem";
  Value detail = MaxPool(
      stem / 3, Activate(stem / 2, halve(stem, 0, images, options.detail), Activation::kGelu),
      {3, 2, 1});
  for (int i = 0; i < 3; ++i) {
    const Scope at = s / "sta" / ("conv" + std::to_string(i + 2));
    detail = i == 0 ? halve(at, 0, detail, 2 * options.detail)
                    : halve(at, 1, Activate(at / 0, detail, Activation::kGelu), 4 * options.detail);
    maps[i] =
        BatchNorm(s / "norms" / i, Conv(s / "convs" / i, Concat({maps[i], detail}), out_width), {},
                  "SyncBatchNorm");
  }
  return maps;
}

}  // namespace libreyolo::models
