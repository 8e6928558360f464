#include "libreyolo/models/yolo9/yolo9.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "libreyolo/models/blocks/csp.h"
#include "libreyolo/models/blocks/dense_head.h"
#include "libreyolo/models/yolo9/recipe.h"
#include "libreyolo/models/yolo9/spelling.h"
#include "libreyolo/models/yolo9/upstream.h"

namespace libreyolo::models::yolo9 {
namespace {

using namespace graph;

struct Stage {
  int halved;  // The width after the downsampling before it.
  int inner, out;
};

struct Size {
  std::string_view name;
  int imgsz;
  int stem;
  int depth;           // Bottlenecks in each CSP block.
  bool plain_first;    // The first stage has convolutions where the others have CSP blocks.
  bool split_halving;  // Half of the channels are downsampled by pooling.
  std::array<Stage, 4> backbone;
  std::array<int, 2> up;
  std::array<int, 2> down;  // The widths after the neck's downsamplings.
};

constexpr Size kSizes[] = {
    {"t",
     640,
     16,
     3,
     true,
     false,
     {{{32, 32, 32}, {64, 64, 64}, {96, 96, 96}, {128, 128, 128}}},
     {96, 64},
     {48, 64}},
    {"s",
     640,
     32,
     3,
     true,
     false,
     {{{64, 64, 64}, {128, 128, 128}, {192, 192, 192}, {256, 256, 256}}},
     {192, 128},
     {96, 128}},
    {"m",
     640,
     32,
     1,
     false,
     false,
     {{{64, 128, 128}, {240, 240, 240}, {360, 360, 360}, {480, 480, 480}}},
     {360, 240},
     {184, 240}},
    {"c",
     640,
     64,
     1,
     false,
     true,
     {{{128, 128, 256}, {256, 256, 512}, {512, 512, 512}, {512, 512, 512}}},
     {512, 256},
     {256, 512}},
};

constexpr int kBins = 16, kBoxChannels = 4 * kBins, kBoxGroups = 4;
constexpr ConvLayerOptions k3x3 = {.size = 3}, kHalving = {.size = 3, .stride = 2};

using Levels = std::vector<Value>;  // From fine to coarse.

// e2e has a second head, which finds each object once. p2 has a level at stride 4.
enum class Variant { kPlain, kEndToEnd, kP2 };

Value Bottleneck(const Scope& s, Value x) {
  const auto branch = [&](const char* name, int size) {
    (s / "cv1" / name / "act").DeclareModule("Identity");
    return ConvBn(s / "cv1" / name, x, x.channels(), {.size = size});
  };
  const Value wide = branch("conv1", 3), narrow = branch("conv2", 1);
  return x + ConvBnSilu(s / "cv2", Silu(s / "cv1" / "act", wide + narrow), x.channels(), k3x3);
}

// Splits the channels, deepens the second half twice, and joins all four parts. With a `depth` of
// 0, each deepening is one convolution.
Value Elan(const Scope& s, Value x, int inner, int out, int depth) {
  const int half = inner / 2;
  const auto deepen = [&](const Scope& step, Value in) {
    if (depth == 0) return ConvBnSilu(step, in, half, k3x3);
    return ConvBnSilu(step / 1, Csp(step / 0, in, half, depth, "cv", Bottleneck), half, k3x3);
  };
  if (depth == 0) (s / "m").DeclareModule("ModuleList");
  const Value both = ConvBnSilu(s / "cv1", x, inner);
  const Value third = deepen(s / "cv2", Slice(both, 1, half, inner));
  const Value fourth = deepen(s / "cv3", third);
  return ConvBnSilu(s / "cv4", Concat({both, third, fourth}), out);
}

Value Halve(const Scope& s, Value x, const Size& size, int width) {
  x = AveragePool(x, {.window = 2}).Named(s.name());
  if (!size.split_halving) return ConvBnSilu(s / "cv", x, width, kHalving);
  const int half = x.channels() / 2;
  const Value convolved = ConvBnSilu(s / "cv1", Slice(x, 1, 0, half), width / 2, kHalving);
  const Value pooled = MaxPool(Slice(x, 1, half, 2 * half), {3, 2, 1}).Named(s.name());
  return Concat({convolved, ConvBnSilu(s / "cv2", pooled, width / 2)});
}

Levels Backbone(const Scope& s, Value x, const Size& size) {
  const auto& stages = size.backbone;
  const auto stage = [&](const char* down, const char* elan, Value in, const Stage& widths) {
    return Elan(s / elan, Halve(s / down, in, size, widths.halved), widths.inner, widths.out,
                size.depth);
  };
  x = ConvBnSilu(s / "conv0", x, size.stem, kHalving);
  x = ConvBnSilu(s / "conv1", x, stages[0].halved, kHalving);
  x = Elan(s / "elan1", x, stages[0].inner, stages[0].out, size.plain_first ? 0 : size.depth);
  const Value c3 = stage("down2", "elan2", x, stages[1]);
  const Value c4 = stage("down3", "elan3", c3, stages[2]);
  return {x, c3, c4, stage("down4", "elan4", c4, stages[3])};
}

Levels Pooled(const Scope& s, Levels levels) {
  levels[3] = PyramidPool(s / "spp", levels[3], {"cv1", "pools", "cv5"});
  return levels;
}

// A shorter neck, whose own head gives the backbone a second gradient.
Levels AuxiliaryNeck(const Scope& s, const Levels& levels, const Size& size) {
  const Value c3 = levels[1], c4 = levels[2], c5 = Pooled(s, levels)[3];
  const auto merge = [&](const char* name, Value coarse, Value fine, int width) {
    return Elan(s / name, Concat({Upsample(coarse, 2), fine}), width, width, size.depth);
  };
  const Value middle = merge("elan_a4", c5, c4, size.up[0]);
  return {merge("elan_a3", middle, c3, size.up[1]), middle, c5};
}

Levels Neck(const Scope& s, const Levels& levels, const Size& size, Variant variant) {
  const Value c2 = levels[0], c3 = levels[1], c4 = levels[2], c5 = levels[3];
  const auto merge = [&](const char* name, Value a, Value b, int width) {
    return Elan(s / name, Concat({a, b}), width, width, size.depth);
  };
  const Value middle = merge("elan_up1", Upsample(s / "up1", c5, 2), c4, size.up[0]);
  Levels out = {merge("elan_up2", Upsample(s / "up2", middle, 2), c3, size.up[1])};
  if (variant == Variant::kP2) {
    const Value p2 = merge("elan_up3", Upsample(s / "up3", out[0], 2), c2, c2.channels());
    out = {p2,
           merge("elan_down0", Halve(s / "down0", p2, size, c2.channels()), out[0], size.up[1])};
  }
  out.push_back(
      merge("elan_down1", Halve(s / "down1", out.back(), size, size.down[0]), middle, size.up[0]));
  out.push_back(
      merge("elan_down2", Halve(s / "down2", out.back(), size, size.down[1]), c5, c5.channels()));
  return out;
}

Value Tower(const Scope& s, Value x, int width, int groups, int outputs, float initial_bias) {
  x = ConvBnSilu(s / 0, x, width, k3x3);
  x = ConvBnSilu(s / 1, x, width, {.size = 3, .groups = groups});
  return Conv(s / 2, x, outputs, {.groups = groups, .bias = true, .initial_bias = initial_bias});
}

// For each cell: the box's corners, and the classes.
std::vector<Value> Head(const Scope& s, const Levels& levels, const Config& config,
                        const std::string& towers = "cv") {
  const int finest = levels[0].channels();
  const int box_width = std::max(finest / 4, kBoxChannels);
  const int class_width =
      config.Setting(s.name() + ".class_width", std::max(finest, std::min(config.classes, 100)));
  (s / "dfl").Again(towers != "cv").DeclareModule("DFL");
  std::vector<Value> maps;
  for (int i = 0; i < std::ssize(levels); ++i) {
    const Value bins =
        Tower(s / (towers + "2") / i, levels[i], box_width, kBoxGroups, kBoxChannels, 1);
    const Value scores =
        Tower(s / (towers + "3") / i, levels[i], class_width, 1, config.classes, -10);
    if (s.training()) {
      maps.push_back(Concat({bins, scores}));
      continue;
    }
    const Value reach = BinExpectation(bins, kBins).Named((s / "dfl").name());
    const Value centres = CellPositions(bins, 0.5f);
    const Value corners =
        Concat({centres - Slice(reach, 1, 0, 2), centres + Slice(reach, 1, 2, 4)});
    maps.push_back(
        Concat({corners * static_cast<float>(64 >> (levels.size() - i)), Sigmoid(scores)}));
  }
  return maps;
}

Graph Build(Variant variant, const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph);
  const Value images = Images(graph, input);
  const Levels stages = Backbone(s / "backbone", images, size);
  const Levels levels = Neck(s / "neck", Pooled(s / "backbone", stages), size, variant);
  std::vector<Value> maps = Head(s / "head", levels, config);
  if (variant == Variant::kEndToEnd) {
    // Only the first head teaches the rest of the network, and only the second one predicts.
    Levels detached;
    for (const Value level : levels) detached.push_back(Detach(level));
    if (mode != Mode::kTrain) maps.clear();
    for (const Value map : Head(s / "head", detached, config, "one2one_cv")) maps.push_back(map);
  }
  if (mode == Mode::kTrain && config.Setting("auxiliary", false)) {
    for (const Value map : Head(s / "aux_head", AuxiliaryNeck(s / "aux", stages, size), config))
      maps.push_back(map);
  }
  if (mode == Mode::kTrain) {
    AddLevelOutputs(maps);
  } else {
    graph.AddOutput("output", JoinLevels(maps));
  }
  return graph;
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  // A model fine-tuned to fewer classes keeps the class towers that it began with.
  for (const std::string head : {"head", "aux_head"}) {
    const Tensor* tower = checkpoint.tensors.Find(head + ".cv3.0.0.conv.weight");
    if (tower && tower->shape().size() == 4 && tower->size() > 0 && tower->shape()[0] <= 1 << 16)
      config.settings[head + ".class_width"] = static_cast<int>(tower->shape()[0]);
  }
  const std::string padding = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(checkpoint.extras.GetString("letterbox_pad")));
  config.settings["centred"] = padding == "center" || padding == "centre";
}

template <Variant kVariant>
Definition Define(const Config& config) {
  constexpr AnchorOutput kAnchors = {2, RowLayout::kCorners, kVariant != Variant::kEndToEnd};
  return {.networks = {{"detector", std::bind_front(Build, kVariant, config)}},
          .preprocessing = {.filter = ResizeFilter::kOpenCvBilinear,
                            .fit = config.Setting("centred", false) ? Fit::kCentre : Fit::kTopLeft,
                            .divisor = 255},
          .predict = SinglePass(std::bind_front(DecodeAnchors, kAnchors)),
          .unused_tensors = {"aux.", "aux_head.", "head.dfl."},
          .anchors = kAnchors.suppresses ? std::optional(kAnchors) : std::nullopt,
          .quantization = quant::Policy{{"head.", "backbone.conv0."}, {"aux.", "aux_head."}},
          .exports_rectangles = true};
}

}  // namespace

Family Yolo9() {
  return {"yolo9",        SizesOf(kSizes), InferConfig, Define<Variant::kPlain>,
          RecognizeYolo9, RespellYolo9,    Yolo9Recipe};
}

Family Yolo9EndToEnd() {
  return {"yolo9_e2e",
          SizesOf(kSizes),
          InferConfig,
          Define<Variant::kEndToEnd>,
          RecognizeYolo9EndToEnd,
          RespellYolo9,
          EndToEndRecipe};
}

Family Yolo9P2() {
  return {"yolo9_p2",       {{"t", 640}, {"s", 640}},
          InferConfig,      Define<Variant::kP2>,
          RecognizeYolo9P2, RespellYolo9,
          P2Recipe};
}

}  // namespace libreyolo::models::yolo9
