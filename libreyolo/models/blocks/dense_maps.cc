#include "libreyolo/models/blocks/dense_maps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/tasks/dense/maps.h"

namespace libreyolo::models {

using namespace graph;

namespace {

absl::Status DecodeShares(bool sigmoid, const RawOutputs& raw, const PredictOptions&,
                          Results& results) {
  const View& output = raw.outputs[0];
  const Tensor shares =
      Tensor::Uninitialized(DType::kFloat32, {1, 1, output.side(2), output.side(3)});
  raw.pool.ParallelFor(output.side(2), [&](int64_t y) {
    float* const row = shares.floats().data() + y * output.side(3);
    for (int x = 0, width = output.side(3); x < width; ++x)
      row[x] = sigmoid ? 1 / (1 + std::exp(-output(0, y, x))) : output(0, y, x);
  });
  LY_ASSIGN_OR_RETURN(results.map, MapAt(raw.original_size, View::Of(shares), false, raw.pool));
  for (float& value : results.map.values) value = std::clamp(value, 0.0f, 1.0f);
  return absl::OkStatus();
}

void ToUnitLength(std::vector<float>& values) {
  for (auto normal = values.begin(); normal != values.end(); normal += 3) {
    const float length = std::sqrt(std::inner_product(normal, normal + 3, normal, 0.0f));
    for (int axis = 0; axis < 3; ++axis)
      normal[axis] = length > 1e-12f ? normal[axis] / length : axis == 2 ? -1.0f : 0.0f;
  }
}

constexpr Preprocessing kPlain = {
    .filter = ResizeFilter::kOpenCvBilinear, .fit = Fit::kStretch, .divisor = 255};

absl::Status PredictMap(Proportional how, Runner& runner, const ImageView& image,
                        const PredictOptions&, Results& results) {
  const double scale =
      1.0 * std::min(runner.imgsz.height, runner.imgsz.width) / std::min(image.height, image.width);
  if (!runner.fixed && scale * std::max(image.height, image.width) > kMaxInputSide)
    return Invalid("an image of ", image.width, "x", image.height, " would be longer than ",
                   kMaxInputSide, " pixels at this imgsz. Crop it, or use a smaller imgsz.");
  const auto side = [&](int length) {
    return how.multiple *
           std::max(static_cast<int>(std::nearbyint(length * scale / how.multiple)), 1);
  };
  const ImageSize size =
      runner.fixed ? runner.imgsz : ImageSize{side(image.height), side(image.width)};
  const auto fill = [&](float* input) {
    if (!how.cubic) return void(Preprocess(image, kPlain, size, input, runner.pool));
    Resample(image, CubicTaps(image.height, size.height), CubicTaps(image.width, size.width),
             runner.pool, [&](int64_t y, std::span<const float> row) {
               std::ranges::transform(row, input + y * std::ssize(row),
                                      [](float value) { return value / 255; });
             });
  };
  return runner.Run(0, size, fill, [&](std::span<const View> outputs) {
    LY_ASSIGN_OR_RETURN(results.map, MapAt(image.size(), outputs[0], !how.normals, runner.pool));
    if (how.normals) ToUnitLength(results.map.values);
    return absl::OkStatus();
  });
}

}  // namespace

Definition StretchedMapper(const Config& config, BuildFunction build, Preprocessing preprocessing,
                           bool sigmoid) {
  preprocessing.fit = Fit::kStretch;
  preprocessing.divisor = 255;
  return {.networks = OneNetwork(config, build),
          .preprocessing = preprocessing,
          .predict = SinglePass(std::bind_front(DecodeShares, sigmoid))};
}

Definition ProportionalMapper(const Config& config, BuildFunction build, Proportional how) {
  return {.networks = OneNetwork(config, build),
          .preprocessing = kPlain,
          .predict = std::bind_front(PredictMap, how),
          .stride = how.multiple};
}

Value EnlargeFourfold(const Scope& s, Value x) {
  for (const char* name : {"conv_up1", "conv_up2"})
    x = LeakyRelu(BiasedConv(s / name, Upsample(x, 2), 64, 3), 0.2f);
  return BiasedConv(s / "conv_last", LeakyRelu(BiasedConv(s / "conv_hr", x, 64, 3), 0.2f), 3, 3);
}

Definition Restorer(const Config& config, BuildFunction build, Restoration restoration) {
  return {.networks = OneNetwork(config, build),
          .preprocessing = kPlain,
          .predict = std::bind_front(Restore, restoration),
          .keeps_resolution = true,
          .stride = restoration.multiple,
          .exports_rectangles = true,
          .additions = {{"scale", restoration.scale}}};
}

}  // namespace libreyolo::models
