#include "libreyolo/models/yolox/yolox.h"

#include <array>
#include <cmath>
#include <string>

#include "libreyolo/models/blocks/csp.h"
#include "libreyolo/models/blocks/dense_head.h"
#include "libreyolo/models/yolox/recipe.h"
#include "libreyolo/models/yolox/upstream.h"

namespace libreyolo::models::yolox {
namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz;
  int base;   // The stem's width; each stage doubles it.
  int depth;  // Bottlenecks in the shallower stages.
  bool depthwise = false;
};

constexpr Size kSizes[] = {
    {"n", 416, 16, 1, true}, {"t", 416, 24, 1}, {"s", 640, 32, 1},
    {"m", 640, 48, 2},       {"l", 640, 64, 3}, {"x", 640, 80, 4},
};

using Levels = std::array<Value, 3>;

Value Conv3x3(const Scope& s, Value x, const Size& size, int width, int stride = 1) {
  if (!size.depthwise) return ConvBnSilu(s, x, width, {.size = 3, .stride = stride});
  x = ConvBnSilu(s / "dconv", x, x.channels(),
                 {.size = 3, .stride = stride, .groups = x.channels()});
  return ConvBnSilu(s / "pconv", x, width);
}

Value Stage(const Scope& s, Value x, const Size& size, int width, int depth, bool shortcut) {
  return Csp(s, x, width, depth, "conv", [&](const Scope& unit, Value in) {
    const Value mixed = ConvBnSilu(unit / "conv1", in, in.channels());
    const Value out = Conv3x3(unit / "conv2", mixed, size, in.channels());
    return shortcut ? out + in : out;
  });
}

// Moves each 2x2 block of pixels into the channels, column by column. As a convolution with a
// single one in each filter, it is exact, faster than a transposition, and known to every runtime.
Value Focus(Value x) {
  const int channels = x.channels();
  const Value picks = Table(x.graph(), {4 * channels, channels, 2, 2}, [&](int i) {
    const int out = i / 4 / channels, in = i / 4 % channels, row = i / 2 % 2, column = i % 2;
    return out == (2 * column + row) * channels + in;
  });
  return Conv(x, picks, {}, {.stride = 2});
}

Levels Backbone(const Scope& s, Value x, const Size& size) {
  const auto halve = [&](const char* name, Value in) {
    return Conv3x3(s / name / 0, in, size, 2 * in.channels(), 2);
  };
  const auto stage = [&](const char* name, Value in, int depth) {
    return Stage(s / name / 1, halve(name, in), size, 2 * in.channels(), depth, true);
  };
  x = ConvBnSilu(s / "stem" / "conv", Focus(x).Named((s / "stem").name()), size.base, {.size = 3});
  const Value c3 = stage("dark3", stage("dark2", x, size.depth), 3 * size.depth);
  const Value c4 = stage("dark4", c3, 3 * size.depth);
  x = PyramidPool(s / "dark5" / 1, halve("dark5", c4), {"conv1", "m", "conv2"});
  return {c3, c4, Stage(s / "dark5" / 2, x, size, x.channels(), size.depth, false)};
}

Levels Neck(const Scope& s, const Levels& levels, const Size& size) {
  const auto& [c3, c4, c5] = levels;
  const auto merge = [&](const char* name, Value a, Value b, int width) {
    return Stage(s / name, Concat({a, b}), size, width, size.depth, false);
  };
  const auto halve = [&](const char* name, Value x) {
    return Conv3x3(s / name, x, size, x.channels(), 2);
  };
  const Value top = ConvBnSilu(s / "lateral_conv0", c5, c4.channels());
  const Value mixed = merge("C3_p4", Upsample(s / "upsample", top, 2), c4, c4.channels());
  const Value middle = ConvBnSilu(s / "reduce_conv1", mixed, c3.channels());
  const Value p3 = merge("C3_p3", Upsample(middle, 2), c3, c3.channels());
  const Value p4 = merge("C3_n3", halve("bu_conv2", p3), middle, c4.channels());
  return {p3, p4, merge("C3_n4", halve("bu_conv1", p4), top, c5.channels())};
}

// For each cell: the box's centre and size, objectness, and the classes.
Value Head(const Scope& s, Value x, const Size& size, int level, int classes) {
  const int width = 4 * size.base;
  x = ConvBnSilu(s / "stems" / level, x, width);
  const auto tower = [&](const char* name) {
    const Value first = Conv3x3(s / name / level / 0, x, size, width);
    return Conv3x3(s / name / level / 1, first, size, width);
  };
  const Value for_classes = tower("cls_convs"), for_boxes = tower("reg_convs");
  const ConvLayerOptions unlikely = {.bias = true, .initial_bias = std::log(0.01f / 0.99f)};
  const Value scores = Conv(s / "cls_preds" / level, for_classes, classes, unlikely);
  const Value box = Conv(s / "reg_preds" / level, for_boxes, 4, {.bias = true});
  const Value objectness = Conv(s / "obj_preds" / level, for_boxes, 1, unlikely);
  if (s.training()) return Concat({box, objectness, scores});

  const auto stride = static_cast<float>(8 << level);
  const Value centre = (Slice(box, 1, 0, 2) + CellPositions(x, 0)) * stride;
  return Concat({centre, Exp(Slice(box, 1, 2, 4)) * stride, Sigmoid(objectness), Sigmoid(scores)});
}

Graph Build(const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope body = Scope(graph) / "backbone", head = Scope(graph) / "head";
  const Value images = Images(graph, input);
  const Levels levels = Neck(body, Backbone(body / "backbone", images, size), size);
  std::vector<Value> maps;
  for (int i = 0; i < 3; ++i) maps.push_back(Head(head, levels[i], size, i, config.classes));
  (head / "l1_loss").DeclareModule("L1Loss");
  (head / "bcewithlog_loss").DeclareModule("BCEWithLogitsLoss");
  (head / "iou_loss").DeclareModule("IoULoss");
  if (mode == Mode::kTrain) {
    AddLevelOutputs(maps);
  } else {
    graph.AddOutput("output", Permute(JoinLevels(maps), {0, 2, 1}));
  }
  return graph;
}

Definition Define(const Config& config) {
  constexpr AnchorOutput kAnchors = {1, RowLayout::kCentreSizeObjectness};
  return {.networks = {{"detector", std::bind_front(Build, config)}},
          .preprocessing = {.channel_order = ChannelOrder::kBgr},
          .predict = SinglePass(std::bind_front(DecodeAnchors, kAnchors)),
          .anchors = kAnchors};
}

}  // namespace

Family Yolox() {
  return {"yolox", SizesOf(kSizes), nullptr, Define, RecognizeYolox, nullptr, YoloxRecipe};
}

}  // namespace libreyolo::models::yolox
