#include "kernels/conv/conv.h"

namespace libreyolo::kernels {
namespace {

float Channel(const std::vector<FeatureMap>& maps, int image, int y, int x, int channel) {
  const FeatureMap* map = maps.data();
  for (; channel >= map->channels; ++map) channel -= map->channels;
  return map->Pixel(image, y, x)[channel];
}

class Reference final : public Conv {
 public:
  explicit Reference(const ConvLayer& layer) : layer_(layer), shape_(layer) {}

  std::string_view name() const override { return "reference"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    pool.ParallelFor(int64_t{out.batch} * out.height, [&](int64_t row) {
      const int image = static_cast<int>(row / out.height), y = static_cast<int>(row % out.height);
      for (int x = 0; x < out.width; ++x) {
        for (int channel = 0; channel < out.channels; ++channel) {
          double value = Sum(args.inputs, image, y, x, channel);
          if (args.addend.data) {
            const int repeats = out.width / args.addend.width;
            value += args.addend.Pixel(image, y / repeats, x / repeats)[channel];
          }
          const auto [activation, scale, shift] = layer_.response;
          value = ReferenceActivate(activation, value) * scale + shift;
          if (args.residual.data) value += args.residual.Pixel(image, y, x)[channel];
          out.Pixel(image, y, x)[channel] = static_cast<float>(value);
        }
      }
    });
  }

 private:
  double Sum(const std::vector<FeatureMap>& inputs, int image, int y, int x, int channel) const {
    const int depth = shape_.group_inputs(), first = channel / shape_.group_outputs() * depth;
    const float* weights = weights_ + int64_t{channel} * depth * shape_.taps();
    double sum = bias_[channel];
    for (int tap = 0; tap < shape_.taps(); ++tap) {
      const int in_y =
          y * shape_.row_stride - shape_.row_padding + tap / shape_.width * shape_.dilation;
      const int in_x = x * shape_.stride - shape_.padding + tap % shape_.width * shape_.dilation;
      if (!inputs[0].Contains(in_y, in_x)) continue;
      for (int i = 0; i < depth; ++i) {
        sum += double{weights[i * shape_.taps() + tap]} *
               Channel(inputs, image, in_y, in_x, first + i);
      }
    }
    return sum;
  }

  ConvLayer layer_;
  ConvShape shape_;
  const float* weights_ = layer_.weights.floats().data();
  const float* bias_ = layer_.bias.floats().data();
};

class SeparableReference final : public Conv {
 public:
  explicit SeparableReference(const SeparableLayers& layers)
      : depthwise_(layers.depthwise), pointwise_(layers.pointwise) {}

  std::string_view name() const override { return "reference"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    const int channels = args.inputs[0].channels;
    const Tensor memory = Tensor::Zeros(DType::kFloat32, {out.batch, out.pixels(), channels});
    const FeatureMap middle = {
        memory.floats().data(),          out.batch, out.height, out.width, channels, channels,
        int64_t{channels} * out.pixels()};
    depthwise_.Run({args.inputs, middle}, pool);
    pointwise_.Run({{middle}, out, args.addend, args.residual}, pool);
  }

 private:
  Reference depthwise_, pointwise_;
};

}  // namespace

std::unique_ptr<Conv> ReferenceConv(const ConvLayer& layer) {
  return std::make_unique<Reference>(layer);
}

void ReferenceEpilogue(Response response, const ConvArgs& args, ThreadPool& pool) {
  const int channels = args.output.channels;
  const ConvLayer identity = {
      .weights = Tensor::FromFloats({channels, 1, 1, 1}, std::vector<float>(channels, 1)),
      .bias = Tensor::Zeros(DType::kFloat32, {channels}),
      .groups = channels,
      .response = response};
  Reference(identity).Run(args, pool);
}

std::unique_ptr<Conv> ReferenceSeparableConv(const SeparableLayers& layers) {
  return std::make_unique<SeparableReference>(layers);
}

}  // namespace libreyolo::kernels
