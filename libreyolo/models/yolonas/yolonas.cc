#include "libreyolo/models/yolonas/yolonas.h"

#include <array>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/csp.h"
#include "libreyolo/models/blocks/dense_head.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/yolonas/decode.h"
#include "libreyolo/models/yolonas/recipe.h"

namespace libreyolo::models::yolonas {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, stem;
  std::array<int, 4> depths, hidden;            // One for each backbone stage.
  int dense_stages;                             // So many join the output of each bottleneck.
  std::array<int, 4> neck_depths, neck_hidden;  // Up twice, then down twice.
  int head_percent;
};

constexpr Size kSizes[] = {
    {"n", 640, 32, {2, 3, 4, 2}, {32, 48, 64, 128}, 0, {2, 2, 2, 2}, {48, 32, 48, 48}, 33},
    {"s", 640, 48, {2, 3, 5, 2}, {32, 64, 96, 192}, 0, {2, 2, 2, 2}, {64, 48, 64, 64}, 50},
    {"m", 640, 48, {2, 3, 5, 2}, {64, 128, 256, 384}, 3, {2, 3, 2, 3}, {192, 64, 192, 256}, 75},
    {"l", 640, 48, {2, 3, 5, 2}, {96, 128, 256, 512}, 4, {4, 4, 4, 4}, {128, 128, 128, 256}, 100},
};
constexpr int kBins = 17;

Value Unit(const Scope& s, Value x, int width, int size = 1, int stride = 1) {
  return Relu(ConvBn(s, x, width, {.size = size, .stride = stride}));
}

// Its branches fold into one convolution.
Value RepBlock(const Scope& s, Value x, int width, int size = 3, int stride = 1) {
  const Value wide = ConvBn(s / "branch_3x3", x, width, {.size = size, .stride = stride});
  const Value sum = wide + BiasedConv(s / "branch_1x1", x, width, 1, stride);
  return Relu(BatchNorm(s / "post_bn", stride == 1 ? sum + x : sum, {.eps = 1e-3f}));
}

Value CspLayer(const Scope& s, Value x, int width, int hidden, int depth, decltype(Unit)* block,
               bool dense = false) {
  std::vector<Value> parts = {Unit(s / "conv1", x, hidden)};
  for (int i = 0; i < depth; ++i) {
    const Scope at = s / "bottlenecks" / i;
    const Value kept = parts.back() * at.DeclareParameter("alpha", {1}, Initializer::Constant(1));
    const Value next =
        block(at / "cv2", block(at / "cv1", parts.back(), hidden, 3, 1), hidden, 3, 1) + kept;
    if (!dense) parts.clear();
    parts.push_back(next);
  }
  parts.push_back(Unit(s / "conv2", x, hidden));
  return Unit(s / "conv3", Concat(parts), width);
}

std::vector<Value> Backbone(const Scope& s, Value x, const Size& size) {
  x = RepBlock(s / "stem.conv", x, size.stem, 3, 2);
  std::vector<Value> maps;
  for (int i = 0; i < 4; ++i) {
    const Scope stage = s / absl::StrCat("stage", i + 1);
    x = RepBlock(stage / "downsample", x, 2 * x.channels(), 3, 2);
    maps.push_back(x = CspLayer(stage / "blocks", x, x.channels(), size.hidden[i], size.depths[i],
                                RepBlock, i < size.dense_stages));
  }
  std::vector<Value> scales = {Unit(s / "context_module.cv1", x, x.channels() / 2)};
  for (int i = 0; i < 3; ++i)
    scales.push_back(MaxPool(s / "context_module.m" / i, scales.back(), {5, 1, 2}));
  maps[3] = Unit(s / "context_module.cv2", Concat(scales), x.channels());
  return maps;
}

std::vector<Value> Neck(const Scope& s, const std::vector<Value>& maps, const Size& size) {
  Value x = maps[3];
  std::vector<Value> laterals;
  for (int i = 0; i < 2; ++i) {
    const Scope at = s / absl::StrCat("neck", i + 1);
    const int width = maps[1 - i].channels();
    laterals.push_back(Unit(at / "conv", x, width));
    x = Concat(
        {TransposedConv(at / "upsample", laterals[i], width, 2),
         Unit(at / "reduce_skip1", maps[2 - i], width),
         Unit(at / "downsample", Unit(at / "reduce_skip2", maps[1 - i], width), width, 3, 2)});
    x = CspLayer(at / "blocks", Unit(at / "reduce_after_concat", x, width), width,
                 size.neck_hidden[i], size.neck_depths[i], RepBlock);
  }
  std::vector<Value> levels = {x};
  for (int i = 2; i < 4; ++i) {
    const Scope at = s / absl::StrCat("neck", i + 1);
    const int width = 2 * x.channels();
    x = Concat({Unit(at / "conv", x, width / 2, 3, 2), laterals[3 - i]});
    levels.push_back(
        x = CspLayer(at / "blocks", x, width, size.neck_hidden[i], size.neck_depths[i], Unit));
  }
  return levels;
}

int KeypointsOf(const Config& config) {
  return config.task == TaskId::kPose ? config.Setting("keypoints", kCocoKeypoints) : 0;
}

// The boxes and scores of one level, and for poses the keypoints and their scores. In training it
// is one map: the bins, the logits, and then the keypoints or a rotated box's centre and angle.
std::vector<Value> Head(const Scope& s, Value x, int level, const Config& config) {
  const auto width_of = [&](int full) {
    return (full * RowOf(kSizes, config).head_percent / 100 + 7) / 8 * 8;
  };
  const int width = width_of(128 << level), keypoints = KeypointsOf(config);
  const auto stride = static_cast<float>(8 << level);
  const Value stem = Unit(s / (keypoints ? "bbox_stem.seq" : "stem.seq"), x, width);
  const Value logits = Conv(s / "cls_pred", Unit(s / "cls_convs.0.seq", stem, width, 3),
                            config.classes + keypoints, {.bias = true, .initial_bias = -4.6f});
  const Value scores = Sigmoid(logits);
  const Value tower = Unit(s / "reg_convs.0.seq", stem, width, 3), centres = CellPositions(x, 0.5f);
  const Value bins =
      BiasedConv(s / "reg_pred", tower, (config.task == TaskId::kObb ? 2 : 4) * kBins);
  const Value reach = BinExpectation(bins, kBins);
  if (config.task == TaskId::kObb) {
    const Value middle = (BiasedConv(s / "offset_pred", tower, 2) + centres) * stride;
    const Value angle =
        (Sigmoid(BiasedConv(s / "rot_pred", tower, 1)) + -0.25f) * std::numbers::pi_v<float>;
    if (s.training()) return {Concat({bins, logits, middle, angle})};
    return {Concat({middle, reach * stride, angle}), scores};
  }
  if (s.training() && keypoints == 0) return {Concat({bins, logits})};
  const Value boxes =
      Concat({centres - Slice(reach, 1, 0, 2), centres + Slice(reach, 1, 2, 4)}) * stride;
  if (keypoints == 0) return {boxes, scores};
  Value pose = Unit(s / "pose_stem.seq", x, width_of(level == 0 ? 128 : 512));
  for (int i = 0; i < (level == 2 ? 3 : 2); ++i)
    pose = Unit(s / "pose_convs" / i / "seq", pose, pose.channels(), 3);
  pose = BiasedConv(s / "pose_pred", pose, 2 * keypoints) +
         Concat(std::vector(keypoints, CellPositions(x, 0)));
  if (s.training()) return {Concat({bins, logits, pose * stride})};
  return {boxes, Slice(scores, 1, 0, config.classes), pose * stride,
          Slice(scores, 1, config.classes, scores.channels())};
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  std::vector<Value> parts[4];
  for (int level = 0;
       const Value map : Neck(s / "neck", Backbone(s / "backbone", images, size), size)) {
    for (int i = 0;
         const Value part : Head(s / absl::StrCat("heads.head", level + 1), map, level, config))
      parts[i++].push_back(part);
    ++level;
  }
  if (s.training()) return AddLevelOutputs(parts[0]);
  for (int i = 0; i < 4 && !parts[i].empty(); ++i) {
    const Value rows = Permute(JoinLevels(parts[i]), {0, 2, 1});
    s.graph().AddOutput(
        std::array{"boxes", "scores", "keypoints_xy", "keypoints_conf"}[i],
        i == 2 ? Reshape(rows, {rows.batch(), rows.dim(1), KeypointsOf(config), 2}) : rows);
  }
}

int64_t KeypointsIn(const StateDict& tensors) {
  return SideOf(tensors, "heads.head1.pose_pred.weight") / 2;
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  SetIfSane(config, "keypoints", KeypointsIn(checkpoint.tensors), kMaxKeypoints);
}

Definition Define(const Config& config) {
  Definition definition = {
      .networks = OneNetwork(config, Build),
      .preprocessing = {.fit = Fit::kCentre, .divisor = 255, .rounds = true, .longest = 636},
      .predict = SinglePass(DecodeNasBoxes),
      .unused_tensors = {".rbr_reparam."}};
  if (config.task == TaskId::kPose) {
    definition.preprocessing = {.channel_order = ChannelOrder::kBgr,
                                .divisor = 255,
                                .rounds = true,
                                .longest = 640,
                                .pad = 127};
    definition.additions = {{"num_keypoints", KeypointsOf(config)}, {"keypoint_dim", 3}};
  } else if (config.task == TaskId::kObb) {
    definition.preprocessing = {.filter = ResizeFilter::kOpenCvBilinear,
                                .channel_order = ChannelOrder::kBgr,
                                .divisor = 255,
                                .rounds = true,
                                .longest = 1024};
    definition.predict = SinglePass(DecodeNasRotated);
  }
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  constexpr std::string_view kScores = "heads.head1.cls_pred.weight";
  if (!tensors.Find("backbone.stem.conv.branch_3x3.conv.weight") || !tensors.Find(kScores))
    return std::nullopt;
  const int64_t keypoints = KeypointsIn(tensors);
  Recognized facts = {
      .size = SizeBy(SideOf(tensors, kScores, 1), {{48, "n"}, {64, "s"}, {96, "m"}, {128, "l"}}),
      .classes = SideOf(tensors, kScores) - keypoints,
      .task = keypoints > 0                                 ? "pose"
              : tensors.Find("heads.head1.rot_pred.weight") ? "obb"
                                                            : "detect"};
  if (keypoints > 0) facts.extras = {{"num_keypoints", keypoints}, {"keypoint_dim", 3}};
  return facts;
}

}  // namespace

Family YoloNas() {
  Family family = {"yolonas",    SizesOf(kSizes, {TaskId::kDetect, TaskId::kPose, TaskId::kObb}),
                   InferConfig,  Define,
                   Recognize,    nullptr,
                   YoloNasRecipe};
  std::erase_if(family.sizes, [](const Family::Size& size) {
    return size.name == "n" && size.task != TaskId::kPose;
  });
  for (Family::Size& size : family.sizes) size.imgsz = size.task == TaskId::kObb ? 1024 : 640;
  return family;
}

}  // namespace libreyolo::models::yolonas
