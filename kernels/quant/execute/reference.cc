#include <vector>

#include "kernels/quant/execute/execute.h"
#include "quant/arithmetic.h"

namespace libreyolo::kernels {
namespace {

class PlainInt8 final : public Conv {
 public:
  explicit PlainInt8(const Int8Layer& int8)
      : int8_(int8),
        shape_(int8.layer),
        weights_(quant::PackedWeight::Of(int8.layer.weights, {})) {}

  std::string_view name() const override { return "reference"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    const int channels = out.channels;
    std::vector<float> memory(int64_t{2} * out.batch * out.pixels() * channels);
    FeatureMap sums = {memory.data(),
                       out.batch,
                       out.height,
                       out.width,
                       channels,
                       channels,
                       int64_t{out.pixels()} * channels},
               floats = sums;
    floats.data += memory.size() / 2;
    for (int image = 0; image < out.batch; ++image) {
      pool.ParallelFor(out.pixels(), [&](int64_t pixel) {
        for (int c = 0; c < channels; ++c) {
          const auto sum = static_cast<float>(Sum(args, image, static_cast<int>(pixel / out.width),
                                                  static_cast<int>(pixel % out.width), c));
          sums.Pixel(image, pixel)[c] = sum * (weights_.scales.floats()[c] * int8_.input.scale) +
                                        int8_.layer.bias.floats()[c];
        }
      });
    }
    ReferenceEpilogue(int8_.layer.response,
                      {{sums}, int8_.writes_bytes ? floats : out, args.addend, args.residual},
                      pool);
    for (int64_t i = 0; int8_.writes_bytes && i < std::ssize(memory) / 2; ++i) {
      const quant::Quantizer& q = *int8_.writes_bytes;
      float* pixel =
          out.Pixel(static_cast<int>(i / floats.image_stride), i % floats.image_stride / channels);
      reinterpret_cast<uint8_t*>(pixel)[i % channels] =
          static_cast<uint8_t>(Level(q, floats.data[i], q.scale) + q.zero_point + 128);
    }
  }

 private:
  int Level8(const ConvArgs& args, int image, int y, int x, int channel) const {
    const FeatureMap* map = args.inputs.data();
    for (; channel >= map->channels; ++map) channel -= map->channels;
    if (!map->Contains(y, x)) return 0;
    const float* pixel = map->Pixel(image, y, x);
    const quant::Quantizer& q = int8_.input;
    return int8_.reads_bytes ? reinterpret_cast<const uint8_t*>(pixel)[channel] - 128 -
                                   static_cast<int>(q.zero_point)
                             : static_cast<int>(Level(q, pixel[channel], q.scale));
  }

  int32_t Sum(const ConvArgs& args, int image, int y, int x, int channel) const {
    const int inputs = shape_.group_inputs(), first = channel / shape_.group_outputs() * inputs;
    const auto* code = reinterpret_cast<const int8_t*>(weights_.codes.bytes().data()) +
                       int64_t{channel} * inputs * shape_.taps();
    int32_t sum = 0;
    for (int i = 0; i < inputs; ++i) {
      for (int tap = 0; tap < shape_.taps(); ++tap) {
        sum += *code++ *
               Level8(args, image,
                      y * shape_.stride - shape_.padding + tap / shape_.width * shape_.dilation,
                      x * shape_.stride - shape_.padding + tap % shape_.width * shape_.dilation,
                      first + i);
      }
    }
    return sum;
  }

  Int8Layer int8_;
  ConvShape shape_;
  quant::PackedWeight weights_;
};

}  // namespace

std::unique_ptr<Conv> ReferenceInt8Conv(const Int8Layer& layer) {
  return std::make_unique<PlainInt8>(layer);
}

}  // namespace libreyolo::kernels
