// Chooses and prepares the kernel of an int8 layer.
#include <algorithm>
#include <utility>

#include "kernels/common/cpu_features.h"
#include "kernels/conv/cpu/conv.h"
#include "kernels/quant/execute/cpu/execute.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/execute/cpu/int8.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/depthwise-inl.h"
#include "kernels/conv/cpu/integer_layers-inl.h"
#include "kernels/gemm/staging-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// The layer with its weights' codes as floats, times `scales` unless that is null.
ConvLayer WithCodes(ConvLayer layer, const int8_t* codes, const float* scales) {
  layer.weights = Tensor::Uninitialized(DType::kFloat32, layer.weights.shape());
  const int64_t rows = layer.weights.shape()[0], columns = layer.weights.size() / rows;
  float* to = layer.weights.floats().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i)
      *to++ = static_cast<float>(*codes++) * (scales ? scales[row] : 1);
  }
  return layer;
}

// Its sums are small enough for floats to hold them exactly.
class Int8Depthwise final : public Conv {
 public:
  Int8Depthwise(const ConvLayer& layer, IntegerWeights weights)
      : finishing_(layer),
        weights_(std::move(weights)),
        bias_(layer.bias.floats().begin(), layer.bias.floats().end()),
        filter_(WithoutBias(WithCodes(layer, weights_.codes, nullptr))) {}

  std::string_view name() const override { return "int8"; }

  NarrowMaps narrow_maps() const override { return {true, true, &weights_.input}; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    constexpr int64_t kBandFloats = 24 << 10;
    const FeatureMap& in = args.inputs[0];
    const int64_t row_floats = int64_t{in.width} * in.channels * filter_.shape.stride;
    const Blocks bands(args.output.height, 1,
                       static_cast<int>(std::max<int64_t>(8, kBandFloats / row_floats)),
                       pool.threads());
    pool.ParallelFor(int64_t{in.batch} * bands.count(), [&](int64_t task) {
      RunBand(args, static_cast<int>(task / bands.count()), bands[task % bands.count()]);
    });
  }

 private:
  static ConvLayer WithoutBias(ConvLayer layer) {
    layer.bias = Tensor::Zeros(DType::kFloat32, layer.bias.shape());
    return layer;
  }

  void RunBand(const ConvArgs& args, int image, Range rows) const {
    constexpr int kChunk = 48;  // Pixels that are filtered and finished together.
    const FeatureMap &in = args.inputs[0], &out = args.output;
    const ConvShape& shape = filter_.shape;
    const int width = RoundUp(out.channels, kLanes);
    const int top = std::clamp(rows.begin * shape.stride - shape.padding, 0, in.height);
    const int bottom = std::clamp(
        (rows.end - 1) * shape.stride - shape.padding + (shape.height - 1) * shape.dilation + 1,
        top, in.height);
    const int64_t row_floats = int64_t{in.width} * in.channels;
    float* const sums = ThreadScratch(kChunk * width + (bottom - top + 1) * row_floats);
    float* const levels = sums + kChunk * width;
    StagePixels(in, image, {top * in.width, bottom * in.width}, weights_.input.From(0),
                {Words::kFloat, reinterpret_cast<std::byte*>(levels), int64_t{4} * in.channels});
    const FeatureMap rounded = {
        levels - top * row_floats, 1, in.height, in.width, in.channels, in.channels};
    const Destination to(args, image, finishing_);
    for (int first = rows.begin * out.width; first < rows.end * out.width; first += kChunk) {
      const Range pixels = {first, std::min(first + kChunk, rows.end * out.width)};
      filter_.Apply(rounded, 0, out.width, pixels,
                    Destination({.data = sums, .pixel_stride = width}, first, {}));
      FinishRows(sums, width, pixels, {0, out.channels}, to,
                 {false, weights_.scales.data(), bias_.data()});
    }
  }

  Finishing finishing_;
  IntegerWeights weights_;
  std::vector<float> bias_;
  DepthwiseFilter filter_;
};

}  // namespace

std::unique_ptr<Conv> MakeInt8(const ScaledInt8Layer& int8) {
  const quant::PackedWeight packed = int8.PackedWeights();
  IntegerWeights weights = {reinterpret_cast<const int8_t*>(packed.codes.bytes().data()),
                            {packed.scales.floats().begin(), packed.scales.floats().end()},
                            int8.InputCoding(),
                            int8.input.scale == 0};
  for (float& scale : weights.scales) scale *= weights.scales_pixels ? 1 : int8.input.scale;
  const ConvShape shape(int8.layer);
  if (shape.depthwise() && shape.groups > 1)
    return std::make_unique<Int8Depthwise>(int8.layer, std::move(weights));
  if (int8.allow_float_sums && !(ActiveCpuFeatures() & kByteProducts) && SuitsWinograd(int8.layer))
    return MakeWinograd(WithCodes(int8.layer, weights.codes, weights.scales.data()), weights.input);
  return MakeIntegerDirect(int8.depthwise ? &*int8.depthwise : nullptr, int8.layer,
                           std::move(weights));
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {
namespace {

// Turns the bytes that an Int8Layer may keep in maps of floats into maps of bytes.
class BytesInFloats final : public Conv {
 public:
  BytesInFloats(const Int8Layer& int8, std::unique_ptr<Conv> conv)
      : conv_(std::move(conv)), reads_(int8.reads_bytes) {
    if (!int8.writes_bytes) return;
    const auto channels = static_cast<size_t>(int8.layer.bias.size());
    written_.factors.assign(channels, 1 / int8.writes_bytes->scale);
    written_.zeros.assign(channels, static_cast<int>(int8.writes_bytes->zero_point) + 128);
  }

  std::string_view name() const override { return conv_->name(); }

  void Run(const ConvArgs& given, ThreadPool& pool) const override {
    ConvArgs args = given;
    const auto as_bytes = [](FeatureMap& map) {
      map.storage = Storage::kByte;
      map.pixel_stride *= sizeof(float);
      map.image_stride *= sizeof(float);
    };
    if (reads_) std::ranges::for_each(args.inputs, as_bytes);
    args.output.coding = written_.From(0);
    if (args.output.coding.factors) as_bytes(args.output);
    conv_->Run(args, pool);
  }

 private:
  std::unique_ptr<Conv> conv_;
  bool reads_;
  CodingTable written_;
};

}  // namespace

HWY_EXPORT(MakeInt8);

std::unique_ptr<Conv> ScaledInt8Conv(const ScaledInt8Layer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeInt8)(layer);
}

std::unique_ptr<Conv> Int8Conv(const Int8Layer& layer) {
  std::unique_ptr<Conv> conv = ScaledInt8Conv({layer.layer, layer.input});
  if (!layer.reads_bytes && !layer.writes_bytes) return conv;
  return std::make_unique<BytesInFloats>(layer, std::move(conv));
}

}  // namespace libreyolo::kernels
#endif
