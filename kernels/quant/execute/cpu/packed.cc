#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "kernels/common/work.h"
#include "kernels/quant/execute/cpu/execute.h"
#include "quant/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/execute/cpu/packed.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/epilogue-inl.h"
#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

class Unpacker {
 public:
  explicit Unpacker(const quant::PackedWeight& weights)
      : weights_(weights), factors_(weights.Factors()) {
    for (int bits = 0; bits < 16; ++bits)
      levels_[bits] = quant::NarrowLevel(weights.quantizer, bits);
  }

  void Row(int64_t row, float* to, int64_t stride) const {
    const int bits = weights_.quantizer.bits, block = weights_.quantizer.block,
              mask = (1 << bits) - 1;
    const int64_t columns = weights_.shape[1];
    const auto* codes = reinterpret_cast<const uint8_t*>(weights_.codes.bytes().data()) +
                        row * weights_.codes.shape()[1];
    const float* factor = factors_.floats().data() + row * factors_.shape()[1];
    for (int64_t begin = 0; begin < columns; begin += block, ++factor) {
      for (uint64_t i = begin, end = std::min(begin + block, columns); i < end; ++i)
        to[i * stride] = levels_[codes[i * bits / 8] >> i * bits % 8 & mask] * *factor;
    }
  }

 private:
  quant::PackedWeight weights_;
  Tensor factors_;
  float levels_[16];
};

class Packed final : public Conv {
 public:
  explicit Packed(const PackedLayer& layer)
      : unpacker_(*layer.weights),
        layer_(layer),
        depth_(layer.weights->shape[1]),
        panels_(SplitIntoPanels(ConvShape(
            {Tensor(DType::kFloat32, {layer.weights->shape[0], depth_, 1, 1}, nullptr)}))) {}

  std::string_view name() const override { return "packed"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    pool.ParallelFor(std::ssize(panels_), [&](int64_t i) { RunPanel(args, panels_[i]); });
  }

 private:
  void RunPanel(const ConvArgs& args, const Panel& panel) const {
    constexpr int kRows = 48;
    float* const sums = ThreadScratch((kRows + 1 + depth_) * panel.width);
    float *const bias = sums + kRows * panel.width, *const weights = bias + panel.width;
    if (panel.channels < panel.width) std::fill_n(bias, (1 + depth_) * panel.width, 0.0f);
    std::copy_n(layer_.bias.floats().data() + panel.first_channel, panel.channels, bias);
    for (int c = 0; c < panel.channels; ++c)
      unpacker_.Row(panel.first_channel + c, weights + c, panel.width);
    for (int image = 0; image < args.output.batch; ++image) {
      for (int first = 0; first < args.output.pixels(); first += kRows) {
        const Range pixels = {first, std::min(first + kRows, args.output.pixels())};
        absl::InlinedVector<Source, 8> sources;
        for (const FeatureMap& map : args.inputs)
          sources.push_back({map.Pixel(image, first), map.pixel_stride, map.channels});
        Multiply({sources, pixels.size(), weights, panel.width, bias, sums, panel.width});
        FinishRows(sums, panel.width, pixels,
                   {panel.first_channel, panel.first_channel + panel.channels},
                   Destination(args, image, Finishing({.response = layer_.response})));
      }
    }
  }

  Unpacker unpacker_;
  PackedLayer layer_;
  int64_t depth_;
  std::vector<Panel> panels_;
};

}  // namespace

std::unique_ptr<Conv> MakePacked(const PackedLayer& layer) {
  return std::make_unique<Packed>(layer);
}

void UnpackAll(const UnpackArgs& args, ThreadPool& pool) {
  const Unpacker unpacker(*args.weights);
  pool.ParallelFor(args.weights->shape[0], [&](int64_t row) {
    unpacker.Row(row, args.output + row * args.weights->shape[1], 1);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakePacked);
HWY_EXPORT(UnpackAll);

std::unique_ptr<Conv> PackedLinear(const PackedLayer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakePacked)(layer);
}
void UnpackByTable(const UnpackArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(UnpackAll)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
