#include <algorithm>
#include <vector>

#include "kernels/quant/execute/execute.h"
#include "quant/arithmetic.h"

namespace libreyolo::kernels {
namespace {

// Rounds the input here, and leaves the sums of levels and the epilogue to plainer references.
class PlainScaledInt8 final : public Conv {
 public:
  explicit PlainScaledInt8(const ScaledInt8Layer& int8)
      : int8_(int8), coding_(int8.InputCoding()), weights_(int8.PackedWeights()) {}

  std::string_view name() const override { return "reference"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap &in = args.inputs[0], &out = args.output;
    const ConvShape shape(int8_.layer);
    std::vector<float> level_memory, sum_memory;
    const FeatureMap levels = MapLike(int8_.depthwise ? out : in, shape.in_channels, level_memory),
                     sums = MapLike(out, out.channels, sum_memory);
    if (int8_.depthwise) {
      ReferenceConv(*int8_.depthwise)->Run({args.inputs, levels}, pool);
    } else {
      Join(args.inputs, levels);
    }
    std::vector<float> scales;
    for (size_t i = 0; i < level_memory.size(); i += shape.in_channels)
      scales.push_back(Round(&level_memory[i], shape.in_channels));

    // In double precision, sums of whole numbers are exact.
    ConvLayer layer = int8_.layer;
    layer.weights = Tensor::Uninitialized(DType::kFloat32, weights_.shape);
    std::copy_n(reinterpret_cast<const int8_t*>(weights_.codes.bytes().data()),
                weights_.codes.size(), layer.weights.floats().data());
    layer.bias = Tensor::Zeros(DType::kFloat32, {out.channels});
    layer.response = {};
    ReferenceConv(layer)->Run({{levels}, sums}, pool);
    for (size_t i = 0; i < sum_memory.size(); ++i) {
      const size_t c = i % out.channels;
      const float scale = weights_.scales.floats()[c];
      float& sum = sum_memory[i];
      sum = int8_.input.scale == 0 ? sum * scales[i / out.channels] * scale
                                   : sum * (scale * int8_.input.scale);
      sum += int8_.layer.bias.floats()[c];
    }
    ReferenceEpilogue(int8_.layer.response, {{sums}, out, args.addend, args.residual}, pool);
  }

 private:
  static FeatureMap MapLike(const FeatureMap& like, int channels, std::vector<float>& memory) {
    const int64_t image = int64_t{like.pixels()} * channels;
    memory.resize(like.batch * image);
    return {memory.data(), like.batch, like.height, like.width, channels, channels, image};
  }

  static void Join(const std::vector<FeatureMap>& maps, const FeatureMap& whole) {
    float* to = whole.data;
    for (int i = 0; i < whole.batch * whole.pixels(); ++i) {
      for (const FeatureMap& map : maps)
        to = std::copy_n(map.Pixel(i / map.pixels(), i % map.pixels()), map.channels, to);
    }
  }

  // Turns one pixel into levels, and returns its own scale if it has one.
  float Round(float* pixel, int channels) const {
    for (int c = 0; c < channels; ++c) pixel[c] *= coding_.factors[c];
    const quant::Quantizer& q = int8_.input;
    const float scale = q.scale == 0 ? ScaleOf(q, quant::Amax(pixel, channels)) : 1;
    for (int c = 0; c < channels; ++c) pixel[c] = Level(q, pixel[c], scale);
    return scale;
  }

  ScaledInt8Layer int8_;
  CodingTable coding_;
  quant::PackedWeight weights_;
};

}  // namespace

quant::PackedWeight ScaledInt8Layer::PackedWeights() const {
  if (weight_scales.empty()) return quant::PackedWeight::Of(layer.weights, {});
  const quant::PackedWeight packed = quant::PackedWeight::Empty({}, layer.weights.shape());
  std::ranges::copy(weight_scales, packed.scales.floats().begin());
  auto* code = reinterpret_cast<int8_t*>(packed.codes.bytes().data());
  const float* weight = layer.weights.floats().data();
  const int64_t columns = packed.columns();
  for (const float scale : weight_scales) {
    for (int64_t i = 0; i < columns; ++i)
      *code++ = static_cast<int8_t>(quant::Level({}, *weight++, scale));
  }
  return packed;
}

CodingTable ScaledInt8Layer::InputCoding() const {
  CodingTable coding = {input_factors};
  coding.factors.resize(ConvShape(layer).in_channels, 1);
  for (float& factor : coding.factors) factor *= input.scale == 0 ? 1 : 1 / input.scale;
  coding.zeros.assign(coding.factors.size(), static_cast<int>(input.zero_point) + 128);
  return coding;
}

std::unique_ptr<Conv> ReferenceScaledInt8Conv(const ScaledInt8Layer& layer) {
  return std::make_unique<PlainScaledInt8>(layer);
}

}  // namespace libreyolo::kernels
