#include "libreyolo/models/ppocr/ppocr.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/extras.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"
#include "libreyolo/models/ppocr/backbones.h"
#include "libreyolo/tasks/ocr/read.h"

namespace libreyolo::models::ppocr {

namespace {

using namespace graph;

constexpr int kUsualCharacters = 18385;

// A filter of one row or one column, as the middle of a square one.
Value LineConv(const Scope& s, Value x, int width, int height, int length, bool bias) {
  const int side = std::max(height, length);
  const float bound = 1 / std::sqrt(static_cast<float>(x.channels() * side));
  s.DeclareModule("Conv2d");
  const Value line =
      s.DeclareParameter("weight", {width, x.channels(), height, length}, {-bound, bound});
  const Value middle = Table(s.graph(), {length, height}, [&](int i) { return i == side / 2; });
  return Conv(x, line * middle,
              bias ? std::optional(s.DeclareParameter("bias", {width}, {-bound, bound}))
                   : std::nullopt,
              {.padding = side / 2})
      .Named(s.name());
}

Value GatedConv(const Scope& s, Value x, int width, int size) {
  x = Conv(s / "in_conv", x, width, {.size = size});
  return x * (ChannelGate(s / "se_block", x, 0.2f) + 1);
}

Value CrossBlock(const Scope& s, Value x) {
  Value narrow = BiasedConv(s / "conv1x1_reduce_channel", x, x.channels() / 2);
  for (const int side : {7, 5, 3}) {
    const int width = narrow.channels();
    const Value square =
        BiasedConv(s / absl::StrCat("c_layer_", side, "x", side), narrow, width, side);
    const Value down =
        LineConv(s / absl::StrCat("v_layer_", side, "x1"), narrow, width, side, 1, true);
    narrow = square + down +
             LineConv(s / absl::StrCat("q_layer_1x", side), narrow, width, 1, side, true);
  }
  return x +
         Relu(BatchNorm(s / "bn", BiasedConv(s / "conv1x1_return_channel", narrow, x.channels())));
}

Value Neck(const Scope& s, std::vector<Value> maps, bool large) {
  for (int i = 3; i >= 0; --i) {
    maps[i] = large ? Conv(s / "ins_conv" / i, maps[i], 256)
                    : GatedConv(s / "ins_conv" / i, maps[i], 96, 1);
    if (i < 3) maps[i] = maps[i] + Upsample(maps[i + 1], 2);
  }
  std::vector<Value> parts;
  for (int i = 0; i < 4; ++i) {
    Value x = maps[i] = large ? Conv(s / "inp_conv" / i, maps[i], 64, {.size = 9})
                              : GatedConv(s / "inp_conv" / i, maps[i], 24, 3);
    if (large && i > 0)
      maps[i] = x + Conv(s / "pan_head_conv" / (i - 1), maps[i - 1], 64, {.size = 3, .stride = 2});
    if (large)
      x = CrossBlock(s / absl::StrCat("incl", i + 1),
                     Conv(s / "pan_lat_conv" / i, maps[i], 64, {.size = 9}));
    parts.insert(parts.begin(), i == 0 ? x : Upsample(x, 1 << i));
  }
  return Concat(parts);
}

void BuildFinder(const Scope& root, Value images, const Config& config) {
  const bool large = config.size == "l";
  const Scope s = root / "det", head = s / "head.binarize", local = s / "head.cbn_layer";
  Value x = Neck(s / "neck", (large ? PaddleHgNet : LcNet)(s / "backbone", images, false), large);
  const int width = x.channels() / 4;
  x = Relu(BatchNorm(head / "conv_bn1", Conv(head / "conv1", x, width, {.size = 3})));
  x = Relu(BatchNorm(head / "conv_bn2", TransposedConv(head / "conv2", x, width, 2)));
  Value likelihood = Sigmoid(TransposedConv(head / "conv3", x, 1, 2));
  if (large) {
    x = Relu(BatchNorm(
        local / "last_3.bn",
        Conv(local / "last_3.conv", Concat({likelihood, Upsample(x, 2)}), width, {.size = 3})));
    likelihood = (likelihood + Sigmoid(BiasedConv(local / "last_1", x, 1))) * 0.5f;
  }
  s.graph().AddOutput("likelihood", likelihood);
}

void BuildReader(const Scope& root, Value images, const Config& config) {
  constexpr int kWidth = 120;
  const Scope s = root / "rec.head.ctc_encoder.encoder";
  const auto unit = [&](const char* name, Value in, int width, bool wide = false) {
    return Silu(
        BatchNorm(s / name / "norm", wide ? LineConv(s / name / "conv", in, width, 1, 3, false)
                                          : Conv(s / name / "conv", in, width)));
  };
  const Value row =
      (config.size == "l" ? PaddleHgNet : LcNet)(root / "rec.backbone", images, true)[0];
  Value x = Tokens(unit("conv2", unit("conv1", row, row.channels() / 8, true), kWidth));
  for (int i = 0; i < 2; ++i)
    x = VitBlock(s / "svtr_block" / i, x,
                 {.heads = 8,
                  .eps = 1e-5f,
                  .ratio = 2,
                  .activation = Activation::kSilu,
                  .attention = "mixer"});
  x = unit("conv3", FeatureMapOf(LayerNorm(s / "norm", x, 1e-6f), 1, row.width()), row.channels());
  x = Tokens(unit("conv1x1", unit("conv4", Concat({row, x}), row.channels() / 8, true), kWidth));
  s.graph().AddOutput("characters",
                      Softmax(Linear(root / "rec.head.ctc_head.fc", x,
                                     config.Setting("characters", kUsualCharacters))));
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  const auto* charset = checkpoint.extras["charset"].As<PySequence>();
  SetIfSane(config, "characters",
            config.exported && charset ? std::ssize(charset->items)
                                       : SideOf(checkpoint.tensors, "rec.head.ctc_head.fc.weight"),
            1 << 20);
}

absl::StatusOr<Reading> ReadingOf(const Config& config) {
  PyDict keys = config.extras;
  if (keys["pipeline"].is_none()) keys.Set("pipeline", PyDict());  // As in Python, it has defaults.
  LY_ASSIGN_OR_RETURN(OcrExtras extras, ReadOcrExtras(keys));
  Reading reading = {std::move(extras.charset)};
  if (const int needed = config.Setting("characters", kUsualCharacters);
      std::ssize(reading.charset) != needed)
    return Invalid("its \"charset\" has ", reading.charset.size(),
                   " entries, but its tensors are for ", needed,
                   ". Use the charset that it was trained with.");
  for (const auto& [key, number] : {std::pair("det_db_thresh", &reading.regions.least_pixel),
                                    {"det_db_box_thresh", &reading.regions.least_mean},
                                    {"det_db_unclip_ratio", &reading.regions.growth}}) {
    const PyValue& stated = extras.pipeline[key];
    if (!stated.is_none() &&
        !(absl::SimpleAtod(stated.Str(), number) && *number >= 0 && *number <= 100))
      return Invalid("its pipeline's \"", key, "\" is ", stated.Repr(),
                     ". Use a number from 0 up.");
  }
  return reading;
}

absl::StatusOr<Definition> Define(const Config& config) {
  LY_ASSIGN_OR_RETURN(const Reading reading, ReadingOf(config));
  std::optional<ImageSize> limit;
  if (const PyValue& stated = config.extras["pipeline"]["det_limit_side_len"]; !stated.is_none()) {
    double side = 0;
    if (!absl::SimpleAtod(stated.Str(), &side) || !(side >= 1 && side <= kMaxInputSide)) {
      return Invalid("its pipeline's \"det_limit_side_len\" is ", stated.Repr(), ". Use 1 to ",
                     kMaxInputSide, ".");
    }
    limit = {static_cast<int>(side), static_cast<int>(side)};
  }
  return Definition{
      .networks = {{.name = "model",
                    .build = OneNetwork(config, BuildFinder)[0].build,
                    .free_height = true,
                    .free_width = true},
                   {.name = "reader",
                    .build = OneNetwork(config, BuildReader)[0].build,
                    .usual_size = kLeastLineInput,
                    .free_width = true}},
      .preprocessing = kPagePreprocessing,
      .predict = std::bind_front(ReadLines, reading),
      .unused_tensors = {"det.head.thresh."},
      .default_size = limit,
      .host_keys = {{"charset", config.extras["charset"]},
                    {"pipeline", PyDict{{"det_db_thresh", reading.regions.least_pixel},
                                        {"det_db_box_thresh", reading.regions.least_mean},
                                        {"det_db_unclip_ratio", reading.regions.growth}}}}};
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "det.head.binarize.")) return std::nullopt;
  return Recognized{HasTensorsUnder(tensors, "det.backbone.stem.") ? "l" : "t", 1};
}

}  // namespace

Family PpOcr() {
  return {"ppocr",
          {{"t", 960, TaskId::kOcr}, {"l", 960, TaskId::kOcr}},
          InferConfig,
          Define,
          Recognize};
}

}  // namespace libreyolo::models::ppocr
