#include "libreyolo/models/eomt/eomt.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/masks.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"
#include "libreyolo/models/eomt/decode.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::eomt {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, layers, with_queries;
};

constexpr Size kSizes[] = {{"s", 640, 384, 12, 3}, {"b", 640, 768, 12, 3}, {"l", 640, 1024, 24, 4}};
constexpr int kPatch = 16, kPrefix = 5, kSemanticSide = 512, kCocoThings = 80, kCocoPanoptic = 133;
constexpr float kEps = 1e-6f;

// The queries' class logits and mask logits.
std::pair<Value, Value> Heads(const Scope& s, Value x, int queries, int grid, int classes) {
  const int width = x.features();
  x = LayerNorm(s / "layernorm", x, kEps);
  Value asked = Slice(x, 1, 0, queries),
        map = FeatureMapOf(Slice(x, 1, queries + kPrefix, x.dim(1)), grid, grid);
  const Value logits = Linear(s / "class_predictor", asked, classes + 1);
  for (const char* name : {"fc1", "fc2"})
    asked = Gelu(Linear(s / "mask_head" / name, asked, width));
  asked = Linear(s / "mask_head.fc3", asked, width);
  for (int i = 0; i < 2; ++i) {
    const Scope at = s / "upscale_block.block" / i;
    map = Gelu(TransposedConv(at / "conv1", map, width, 2));
    map = NormPixels(at / "layernorm2d",
                     Conv(at / "conv2", map, width, {.size = 3, .groups = width}), kEps);
  }
  return {logits, Permute(Reshape(Products(Tokens(map), asked),
                                  {x.batch(), map.height(), map.width(), queries}),
                          {0, 3, 1, 2})};
}

// Hides from each query the patches outside its mask so far.
Value HidingMask(Value masks, int grid) {
  const int queries = masks.channels(), tokens = queries + kPrefix + grid * grid;
  const Dim batch = masks.batch();
  const auto zeros = [&](int rows, int columns) {
    return Expand(Scalar(masks.graph(), 0), {batch, 1, rows, columns});
  };
  const Value outside =
      Clamp(Reshape(Resize(masks, grid, grid), {batch, 1, queries, grid * grid}) * 1e30f, 0, 1) +
      -1;
  return Concat({Concat({zeros(queries, queries + kPrefix), outside * 1e9f}, 3),
                 zeros(tokens - queries, tokens)},
                2);
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const int width = size.width, grid = images.width() / kPatch,
            queries = config.Setting("queries", 100), first = size.layers - size.with_queries;
  const Scope tables = s / "embeddings";
  const Initializer small = {-0.03f, 0.03f};
  s.DeclareParameter(
      "attn_mask_probs", {size.with_queries},
      {.values = std::vector<float>(size.with_queries,
                                    static_cast<float>(config.Setting("hiding_layers", 0) > 0))},
      Parameter::Role::kBuffer);
  const Value prefix =
      Concat({tables.DeclareParameter("cls_token", {1, 1, width}, small),
              tables.DeclareParameter("register_tokens", {1, kPrefix - 1, width}, small)});
  Value x = Tokens(PatchEmbedding(tables / "patch_embeddings.projection",
                                  ImageNetStandardized(images), width, kPatch));
  x = Concat({ForEachImage(prefix, images),
              x + Embedding(tables / "position_embeddings", grid * grid, width)});
  std::optional<Value> mask;
  for (int i = 0; i < size.layers; ++i) {
    const Scope at = s / "layers" / i;
    const auto scaled = [&](const char* name, Value branch) {
      return branch * (at / name).DeclareParameter("lambda1", {width}, Initializer::Constant(1));
    };
    if (i == first)
      x = Concat({ForEachImage(Reshape(Embedding(s / "query", queries, width), {1, queries, width}),
                               images),
                  x});
    if (i >= first && config.Setting("hiding_layers", 0) >> (i - first) & 1)
      mask = HidingMask(Heads(s.Again(true), x, queries, grid, config.classes).second, grid);
    const Value normed = LayerNorm(at / "norm1", x, kEps);
    x = x + scaled("layer_scale1", ProjectedAttention(at / "attention", normed, normed, normed,
                                                      {width / 64}, mask));
    x = x + scaled("layer_scale2", TwoLayers(at / "mlp", LayerNorm(at / "norm2", x, kEps)));
  }
  const auto [logits, masks] = Heads(s, x, queries, grid, config.classes);
  if (config.task == TaskId::kSemantic) {
    const Value shares = Tokens(Sigmoid(Resize(masks, images.height(), images.width())));
    const Value scores =
        Products(shares, Permute(Features(Softmax(logits), 0, config.classes), {0, 2, 1}));
    return s.graph().AddOutput("semantic_logits",
                               FeatureMapOf(scores, images.height(), images.width()));
  }
  s.graph().AddOutput("class_queries_logits", logits);
  s.graph().AddOutput("masks_queries_logits", masks);
}

absl::StatusOr<Definition> Define(const Config& config) {
  const bool semantic = config.task == TaskId::kSemantic;
  const int side =
      config.Setting("grid", (semantic ? kSemanticSide : kSizes[0].imgsz) / kPatch) * kPatch;
  Definition definition = {.networks = OneNetwork(config, Build),
                           .preprocessing = {.fit = Fit::kStretch, .divisor = 255},
                           .predict = semantic ? PredictClassMap : PredictInstances,
                           .cuts_up_images = semantic,
                           .unused_tensors = {"criterion."},
                           .canvas = ImageSize{side, side}};
  if (config.task != TaskId::kPanoptic) return definition;
  const PyValue& things = config.extras["thing_class_ids"];
  std::vector<bool> is_thing(config.classes, things.is_none() || things.Str() == "[]");
  for (const std::string_view word : absl::StrSplit(things.is_none() ? "" : things.Str(),
                                                    absl::ByAnyChar("[](), "), absl::SkipEmpty())) {
    if (size_t id; absl::SimpleAtoi(word, &id) && id < is_thing.size()) {
      is_thing[id] = true;
    } else {
      return Invalid("its \"thing_class_ids\" has ", word, ", but its classes are 0 to ",
                     config.classes - 1, ". Correct the key.");
    }
  }
  if (!things.is_none()) definition.additions = {{"thing_class_ids", things}};
  definition.predict = std::bind_front(PredictPanoptic, is_thing);
  return definition;
}

int GridOf(const StateDict& tensors) {
  return static_cast<int>(std::sqrt(SideOf(tensors, "embeddings.position_embeddings.weight")));
}

void Infer(const Checkpoint& checkpoint, Config& config) {
  SetIfSane(config, "grid",
            config.exported ? checkpoint.imgsz.width / kPatch : GridOf(checkpoint.tensors), 256);
  const auto* stated = checkpoint.extras["num_queries"].As<int64_t>();
  SetIfSane(config, "queries",
            config.exported && stated ? *stated : SideOf(checkpoint.tensors, "query.weight"), 1000);
  // Training anneals the chance of hiding from 1 to 0.
  const Tensor* stored = checkpoint.tensors.Find("attn_mask_probs");
  if (!stored || !IsFloat(stored->dtype()) || stored->size() > 4) return;
  const Tensor chances = stored->ToFloat32();
  for (int i = 0; const float chance : chances.floats())
    config.settings["hiding_layers"] |= (chance > 0.5f) << i++;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  if (!tensors.Find("mask_head.fc3.weight") || !tensors.Find("query.weight")) return std::nullopt;
  const int64_t classes = SideOf(tensors, "class_predictor.weight") - 1;
  Recognized facts = {.size = SizeWith(kSizes, &Size::width, SideOf(tensors, "query.weight", 1)),
                      .classes = classes,
                      .extras = {{"imgsz", GridOf(tensors) * kPatch}},
                      .names = HubLabels(clues.keys[kHubConfigKey], classes)};
  PyValue things = clues.keys["thing_class_ids"];
  if (things.is_none() && classes == kCocoPanoptic) {
    PySequence first;
    for (int id = 0; id < kCocoThings; ++id) first.items.emplace_back(id);
    things = first;
  }
  facts.extras.Set("thing_class_ids", things);
  facts.task = !things.is_none() || absl::StrContains(clues.file_name, "panoptic")   ? "panoptic"
               : classes == kCocoThings || absl::StrContains(clues.file_name, "seg") ? "segment"
                                                                                     : "semantic";
  return facts;
}

}  // namespace

Family Eomt() {
  std::vector<Family::Size> sizes =
      SizesOf(kSizes, {TaskId::kSemantic, TaskId::kSegment, TaskId::kPanoptic});
  for (Family::Size& size : std::span(sizes).first(std::size(kSizes))) size.imgsz = kSemanticSide;
  return {"eomt", sizes, Infer, Define, Recognize};
}

}  // namespace libreyolo::models::eomt
