#include "libreyolo/models/l2cs/l2cs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/regions.h"

namespace libreyolo::models::l2cs {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, depth;
};

constexpr int kSide = 448;
constexpr Size kSizes[] = {{"r18", kSide, 18},
                           {"r34", kSide, 34},
                           {"r50", kSide, 50},
                           {"r101", kSide, 101},
                           {"r152", kSide, 152}};
constexpr Preprocessing kPreprocessing = {.fit = Fit::kStretch, .divisor = 255, .imagenet = true};
constexpr int kAllRoundBins = 90, kFrontalBins = 28;  // The bins span 4 and 3 degrees.

void Build(const Scope& s, Value images, const Config& config) {
  const Value pooled = Tokens(
      Mean(ResNet(s, images, RowOf(kSizes, config).depth, false, /*frozen_norms=*/false).back()));
  for (const std::string angle : {"yaw", "pitch"})
    s.graph().AddOutput(angle + "_logits", Logits(s / ("fc_" + angle + "_gaze"), pooled,
                                                  config.Setting("bins", kAllRoundBins)));
}

float ExpectedAngle(const View& logits) {
  const int bins = logits.side(1);
  double largest = logits(0), total = 0, moment = 0;
  for (int i = 1; i < bins; ++i) largest = std::max<double>(largest, logits(i));
  for (int i = 0; i < bins; ++i) {
    total += std::exp(logits(i) - largest);
    moment += std::exp(logits(i) - largest) * i;
  }
  return static_cast<float>((moment / total - bins / 2.0) * (bins == kFrontalBins ? 3 : 4) *
                            std::numbers::pi / 180);
}

absl::Status FindGazes(Runner& runner, const ImageView& image, const PredictOptions& options,
                       Results& results) {
  for (const Detection& face : RegionsToSee(options, image.size())) {
    const auto pixel = [](float value, int side) {
      return std::clamp(static_cast<int>(std::nearbyint(value)), 0, side);
    };
    const int left = pixel(face.box.x1, image.width), top = pixel(face.box.y1, image.height);
    const ImageSize size = {pixel(face.box.y2, image.height) - top,
                            pixel(face.box.x2, image.width) - left};
    if (size.height <= 0 || size.width <= 0) continue;
    results.detections.push_back(face);
    LY_RETURN_IF_ERROR(runner.Run(
        0, runner.imgsz,
        [&](float* input) {
          Preprocess(Crop(image, left, top, size), kPreprocessing, runner.imgsz, input,
                     runner.pool);
        },
        [&](std::span<const View> outputs) {
          const Gaze gaze = results.gazes.emplace_back(
              Gaze{ExpectedAngle(outputs[1]), ExpectedAngle(outputs[0])});
          return std::isnan(gaze.pitch + gaze.yaw) ? NotANumber() : absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  if (SideOf(checkpoint.tensors, "fc_yaw_gaze.weight") == kFrontalBins ||
      (config.exported && checkpoint.extras["num_bins"].Str() == "28"))
    config.settings["bins"] = kFrontalBins;
}

Definition Define(const Config& config) {
  return {.networks = OneNetwork(config, Build),
          .preprocessing = kPreprocessing,
          .predict = FindGazes,
          .region_class = "face",
          .unused_tensors = {"fc_finetune."},
          .canvas = ImageSize{kSide, kSide},
          .additions = {{"num_bins", config.Setting("bins", kAllRoundBins)}}};
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("fc_yaw_gaze.weight")) return std::nullopt;
  return Recognized{.size = SizeWith(kSizes, &Size::depth, ResNetDepth(tensors)),
                    .classes = 1,
                    .names = {"face"}};
}

}  // namespace

Family L2cs() { return {"l2cs", SizesOf(kSizes, {TaskId::kGaze}), InferConfig, Define, Recognize}; }

}  // namespace libreyolo::models::l2cs
