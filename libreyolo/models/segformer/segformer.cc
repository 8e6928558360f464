#include "libreyolo/models/segformer/segformer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/segformer/recipe.h"
#include "libreyolo/tasks/dense/maps.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::segformer {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz;
  std::array<int, 4> depths;
  int width, head_width;  // The former is that of each attention head.
};

constexpr Size kSizes[] = {
    {"b0", 512, {2, 2, 2, 2}, 32, 256},  {"b1", 512, {2, 2, 2, 2}, 64, 256},
    {"b2", 512, {3, 4, 6, 3}, 64, 768},  {"b3", 512, {3, 4, 18, 3}, 64, 768},
    {"b4", 512, {3, 8, 27, 3}, 64, 768}, {"b5", 640, {3, 6, 40, 3}, 64, 768}};
constexpr int kHeads[] = {1, 2, 5, 8};

// In training, zeroes each place of `dims` with the chance `rate`, and makes up for it in the
// others. The trainer fills the input, and reads the rate from its name.
Value Dropped(Value x, double rate, Dims dims) {
  if (x.graph().mode() != Mode::kTrain || rate == 0) return x;
  return x * Input(x.graph(), absl::StrFormat("keep.%.17g", rate), std::move(dims));
}

// The keys and values come from a map of stride 32.
Value Block(const Scope& s, Value x, ImageSize size, int stage, double drop_rate) {
  const auto branch = [&](Value change) {
    return Dropped(change, drop_rate, {change.batch(), 1, 1});
  };
  const int width = x.features(), reduction = 8 >> stage;
  const Scope attention = s / "attention", reducer = attention / "sequence_reduction",
              mlp = s / "mlp";
  const Value normed = LayerNorm(s / "layernorm_before", x);
  const Value reduced =
      reduction == 1
          ? normed
          : LayerNorm(reducer / "layer_norm",
                      Tokens(PatchEmbedding(reducer / "sequence_reduction",
                                            FeatureMapOf(normed, size.height, size.width), width,
                                            reduction)));
  const auto heads = [&](const char* name, Value from) {
    return SplitHeads(Linear(attention / name, from, width), kHeads[stage]);
  };
  const Value query = heads("q_proj", normed), key = heads("k_proj", reduced),
              value = heads("v_proj", reduced);
  x = x + branch(Linear(attention / "o_proj",
                        JoinHeads(Attention(query, key, value).Named(attention.name())), width));
  const Value wide = FeatureMapOf(
      Linear(mlp / "fc1", LayerNorm(s / "layernorm_after", x), 4 * width), size.height, size.width);
  return x + branch(Linear(mlp / "fc2",
                           Tokens(Gelu(Conv(mlp / "dwconv.dwconv", wide, 4 * width,
                                            {.size = 3, .groups = 4 * width, .bias = true}))),
                           width));
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Scope head = s / "decode_head";
  Value map = ImageNetStandardized(images);
  const int blocks = std::reduce(size.depths.begin(), size.depths.end());
  std::vector<Value> levels;
  for (int i = 0, below = 0; i < 4; ++i) {
    const Scope stage = s / "encoder.stages" / i;
    map = BiasedConv(stage / "patch_embeddings.proj", map, size.width * kHeads[i], i == 0 ? 7 : 3,
                     i == 0 ? 4 : 2);
    const ImageSize sides = {map.height(), map.width()};
    Value x = LayerNorm(stage / "patch_embeddings.layer_norm", Tokens(map));
    for (int block = 0; block < size.depths[i]; ++block)
      x = Block(stage / "blocks" / block, x, sides, i, 0.1 * below++ / (blocks - 1));
    x = LayerNorm(stage / "layer_norm", x);
    map = FeatureMapOf(x, sides.height, sides.width);
    const Value projected =
        FeatureMapOf(Linear(head / "linear_projections" / i / "proj", x, size.head_width),
                     sides.height, sides.width);
    levels.insert(levels.begin(), Resize(projected, images.height() / 4, images.width() / 4));
  }
  const Value fused = Relu(
      BatchNorm(head / "batch_norm", Conv(head / "linear_fuse", Concat(levels), size.head_width)));
  s.graph().AddOutput(
      "semantic_logits",
      Resize(BiasedConv(head / "classifier", Dropped(fused, 0.1, fused.dims()), config.classes),
             images.height(), images.width()));
}

absl::Status Decode(const RawOutputs& raw, const PredictOptions&, Results& results) {
  const auto taps = [&](int image, int input) {
    return LinearTaps(
        std::clamp(static_cast<int>(std::nearbyint(1.0 * image * raw.placement.scale_x)), 1, input),
        image);
  };
  LY_ASSIGN_OR_RETURN(
      results.class_map,
      BestChannels(raw.outputs[0], taps(raw.original_size.height, raw.input_size.height),
                   taps(raw.original_size.width, raw.input_size.width), raw.pool));
  return absl::OkStatus();
}

Definition Define(const Config& config) {
  return {.networks = OneNetwork(config, Build),
          .preprocessing = {.filter = ResizeFilter::kOpenCvBilinear, .divisor = 255},
          .predict = SinglePass(Decode)};
}

// The later rules are for files from before version 5 of that library.
StateDict FromTransformers(const StateDict& theirs) {
  return Renamed(
      theirs, {{R"(^segformer\.(encoder\.)?)", "encoder."},
               {R"(^encoder\.(patch_embeddings|layer_norm)\.(\d)\.)", R"(encoder.stages.\2.\1.)"},
               {R"(^encoder\.block\.(\d)\.)", R"(encoder.stages.\1.blocks.)"},
               {"layer_norm_1", "layernorm_before"},
               {"layer_norm_2", "layernorm_after"},
               {R"(self\.([qkv])(?:uery|ey|alue)\.)", R"(\1_proj.)"},
               {R"(self\.sr\.)", "sequence_reduction.sequence_reduction."},
               {R"(self\.layer_norm\.)", "sequence_reduction.layer_norm."},
               {R"(output\.dense\.)", "o_proj."},
               {R"(mlp\.dense)", "mlp.fc"},
               {R"(linear_c\.)", "linear_projections."}});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  if (!tensors.Find("decode_head.linear_fuse.weight")) return std::nullopt;
  Recognized facts = {.classes = SideOf(tensors, "decode_head.classifier.weight")};
  if (HasTensorsUnder(tensors, "segformer.")) facts.renamed = FromTransformers(tensors);
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  for (const Size& size : kSizes) {
    if (size.width == SideOf(ours, "encoder.stages.0.layer_norm.weight") &&
        size.depths[2] == CountUnder(ours, "encoder.stages.2.blocks."))
      facts.size = size.name;
  }
  facts.names = HubLabels(clues.keys[kHubConfigKey], facts.classes);
  return facts;
}

}  // namespace

Family SegFormer() {
  return {"segformer",    SizesOf(kSizes, {TaskId::kSemantic}), nullptr, Define, Recognize, nullptr,
          SegFormerRecipe};
}

}  // namespace libreyolo::models::segformer
