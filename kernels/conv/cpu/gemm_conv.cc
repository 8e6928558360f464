// Convolution as a matrix product, a block of pixels at a time. The left-hand matrix is the input
// itself, its patches, or the output of a depthwise filter.
#include <algorithm>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "kernels/conv/cpu/conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/gemm_conv.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/depthwise-inl.h"
#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Sums are finished this many panels at a time, while they are in the first-level cache.
constexpr int kPanelsPerPass = kLanes >= 16 ? 2 : 8;
constexpr int kMaxPassWidth = kPanelsPerPass * kMaxPanelVectors * kLanes;

constexpr int kLeastWideRow = 32;

// A long block's inputs fit the second-level cache this many channels at a time.
constexpr int kSliceDepth = 768;

using Sources = absl::InlinedVector<Source, 9>;

// Writes a row for each output pixel: the inputs that it sums, as [group][tap][channel].
HWY_NOINLINE void GatherPatches(const ConvShape shape, const FeatureMap input, int image,
                                int out_width, Range pixels, float* to, int64_t row_stride) {
  const int channels = shape.group_inputs(), run = shape.width * channels;
  const bool rows_are_runs = input.pixel_stride == channels && shape.dilation == 1;
  const int64_t input_row = input.width * input.pixel_stride;
  int y = pixels.begin / out_width, x = pixels.begin % out_width;
  for (int i = 0; i < pixels.size(); ++i, to += row_stride) {
    const int top = y * shape.row_stride - shape.row_padding,
              left = x * shape.stride - shape.padding;
    if (++x == out_width) {
      x = 0;
      ++y;
    }
    if (rows_are_runs && top >= 0 && left >= 0 && top + shape.height <= input.height &&
        left + shape.width <= input.width) {
      const float* from = input.Pixel(image, top, left);
      for (int r = 0; r < shape.height; ++r) CopyFloats(from + r * input_row, run, to + r * run);
      continue;
    }
    float* patch = to;
    for (int group = 0; group < shape.groups; ++group) {
      for (int r = 0; r < shape.height; ++r) {
        for (int c = 0; c < shape.width; ++c, patch += channels) {
          const int in_y = top + r * shape.dilation, in_x = left + c * shape.dilation;
          if (input.Contains(in_y, in_x)) {
            CopyFloats(input.Pixel(image, in_y, in_x) + group * channels, channels, patch);
          } else {
            std::fill_n(patch, channels, 0.0f);
          }
        }
      }
    }
  }
}

class Gemm final : public Conv {
 public:
  Gemm(const ConvLayer* depthwise, const ConvLayer& layer)
      : shape_(layer),
        finishing_(layer),
        depth_(shape_.taps() * shape_.group_inputs()),
        panels_(SplitIntoPanels(shape_)),
        columns_(panels_.back().column + panels_.back().width),
        paired_vectors_(IsHuge() || layer.same_on_every_cpu
                            ? 0
                            : PairedVectors(shape_.group_outputs(), depth_)),
        memory_(Tensor::Zeros(DType::kFloat32, {columns_, 1 + depth_})),
        packed_(memory_.floats().data()) {
    if (depthwise) depthwise_.emplace(*depthwise);
    const float* bias = layer.bias.floats().data();
    const float* weights = layer.weights.floats().data();
    const int taps = shape_.taps(), inputs = shape_.group_inputs();
    for (const Panel& panel : panels_) {
      std::copy_n(bias + panel.first_channel, panel.channels, Packed(panel));
      float* const to = Packed(panel) + panel.width;
      for (int64_t k = 0; k < depth_; ++k) {
        const float* from =
            weights + int64_t{panel.first_channel} * depth_ + k % inputs * taps + k / inputs;
        for (int64_t c = 0; c < panel.channels; ++c) {
          to[paired_vectors_ ? k / 2 * paired_vectors_ * kLanes + 2 * c + k % 2
                             : k * panel.width + c] = from[c * depth_];
        }
      }
    }
  }

  std::string_view name() const override {
    return depthwise_ ? "separable" : shape_.pointwise() ? "pointwise" : "gemm";
  }

  NarrowMaps narrow_maps() const override {
    return {.writes = true, .reads_bf16 = depthwise_.has_value()};
  }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    const int panel_count = static_cast<int>(panels_.size());
    const int unit = out.pixels() >= 1024 ? 2 * kTileRows : kTileRows;
    const Blocks blocks(out.pixels(), unit, BlockPixels(out.width), pool.threads());
    // With more threads than blocks, threads also divide the output channels.
    const Blocks parts(panel_count, 1, panel_count, DivideUp(pool.threads(), blocks.count()));
    const int64_t tasks = int64_t{blocks.count()} * parts.count();
    pool.ParallelFor(out.batch * tasks, [&](int64_t task) {
      RunPixels(args, static_cast<int>(task / tasks), blocks[task % tasks / parts.count()],
                parts[task % parts.count()]);
    });
  }

 private:
  // A panel's bias, and then its weights as [tap][input channel][width].
  float* Packed(const Panel& panel) const { return packed_ + panel.column * (1 + depth_); }

  // Whether the weights are far larger than the second-level cache.
  bool IsHuge() const { return columns_ * depth_ > 1024 * 1024 && shape_.groups == 1; }

  // Small layers keep a block in the first-level cache. Large ones need longer blocks, since each
  // block reads all the weights from further away.
  int BlockPixels(int width) const {
    if (IsHuge()) return 144;
    if (columns_ * depth_ > 64 * 1024) return 48;
    const int64_t floats = (ReadsRowsInPlace(width) ? 0 : depth_) + columns_;
    return std::clamp(4096 / static_cast<int>(floats) / 12 * 12, 24, 240);
  }

  // Along a wide row, the patches that touch no padding are evenly spaced, and are read in place.
  // With many outputs, gathering costs little and gives longer blocks.
  bool ReadsRowsInPlace(int width) const {
    return !depthwise_ && width >= kLeastWideRow && columns_ <= 64 && !shape_.pointwise() &&
           shape_.groups == 1 && shape_.dilation == 1 && shape_.height <= 3 && shape_.width <= 3;
  }

  void RunPixels(const ConvArgs& args, int image, Range pixels, Range panels) const {
    const FeatureMap& in = args.inputs[0];
    const int width = args.output.width, stride = shape_.stride, padding = shape_.padding;
    if (!ReadsRowsInPlace(width))
      return RunBlock(args, image, pixels, panels, shape_.pointwise() && !depthwise_);
    const Range inner = {DivideUp(padding, stride),
                         std::min(width, (in.width + padding - shape_.width) / stride + 1)};
    for (int begin = pixels.begin, end = 0; begin < pixels.end; begin = end) {
      const int x = begin % width, top = begin / width * shape_.row_stride - shape_.row_padding;
      const bool inside = top >= 0 && top + shape_.height <= in.height && x < inner.end;
      end = std::min(pixels.end, begin - x +
                                     (!inside           ? width
                                      : x < inner.begin ? inner.begin
                                                        : inner.end));
      RunBlock(args, image, {begin, end}, panels, inside && x >= inner.begin);
    }
  }

  // A source for each row of the filter, or for each tap if pixels have gaps between them.
  void AddPatchSources(const ConvArgs& args, int image, int pixel, Sources& sources) const {
    const FeatureMap& in = args.inputs[0];
    const int top = pixel / args.output.width * shape_.row_stride - shape_.row_padding,
              left = pixel % args.output.width * shape_.stride - shape_.padding;
    const int run = in.pixel_stride == in.channels ? shape_.width : 1;
    for (int r = 0; r < shape_.height; ++r) {
      for (int c = 0; c < shape_.width; c += run)
        sources.push_back({in.Pixel(image, top + r, left + c), shape_.stride * in.pixel_stride,
                           run * in.channels});
    }
  }

  // Whether the product can finish its sums itself, which saves a pass over them.
  bool WritesDirectly(const Destination& to) const {
    return shape_.group_outputs() % kLanes == 0 && to.out.storage == Storage::kFloat &&
           !to.addend.data && !to.residual.data && !to.affine &&
           (to.curve == Curve::kNone || (kCanRectify && to.curve == Curve::kRelu));
  }

  void RunBlock(const ConvArgs& args, int image, Range pixels, Range panels, bool in_place) const {
    // Rows a power of two apart would crowd into a few cache sets.
    const int64_t left_stride = in_place ? 0 : RoundUp(depth_ * shape_.groups, 16) | 16;
    const int rows = RoundUp(pixels.size(), 4);
    const bool sliced = IsHuge() && depth_ > kSliceDepth && args.inputs.size() == 1 &&
                        (!in_place || shape_.pointwise());
    const int64_t sums_width = sliced ? RoundUp(columns_, int64_t{16}) : kMaxPassWidth;
    float* const sums = ThreadScratch(rows * (sums_width + left_stride));
    float* const left = sums + rows * sums_width;

    Sources parts;
    if (in_place && !shape_.pointwise()) {
      AddPatchSources(args, image, pixels.begin, parts);
    } else if (in_place) {
      for (const FeatureMap& map : args.inputs) {
        parts.push_back(
            {map.Pixel(image, pixels.begin), map.pixel_stride, map.channels / shape_.groups});
      }
    } else if (depthwise_) {
      depthwise_->Apply(args.inputs[0], image, args.output.width, pixels,
                        Destination({.data = left, .pixel_stride = left_stride}, pixels.begin,
                                    depthwise_->finishing));
    } else {
      GatherPatches(shape_, args.inputs[0], image, args.output.width, pixels, left, left_stride);
    }
    Source whole = {left, left_stride, depth_};
    std::span<Source> sources = in_place ? std::span<Source>(parts) : std::span(&whole, 1);

    const Destination to(args, image, finishing_);
    if (sliced) return MultiplySlices(sources[0], pixels, panels, sums, to);

    const auto multiply = paired_vectors_ ? MultiplyPairs : Multiply;
    const bool direct = WritesDirectly(to);
    float* const out = direct ? args.output.Pixel(image, pixels.begin) : nullptr;
    const float* const first_group = sources.data()->data;
    for (int first = panels.begin; first < panels.end; first += kPanelsPerPass) {
      const std::span pass(&panels_[first], std::min(kPanelsPerPass, panels.end - first));
      const Range channels = {pass.front().first_channel,
                              pass.back().first_channel + pass.back().channels};
      const int64_t stride = pass.back().column + pass.back().width - pass.front().column;
      for (const Panel& panel : pass) {  // Each overwrites the padding of the one before.
        sources[0].data = first_group + panel.group * depth_;
        multiply({.sources = sources,
                  .rows = pixels.size(),
                  .weights = Packed(panel) + panel.width,
                  .width = panel.width,
                  .bias = Packed(panel),
                  .out = direct ? out + panel.first_channel
                                : sums + panel.first_channel - channels.begin,
                  .out_row_stride = direct ? args.output.pixel_stride : stride,
                  .rectifies = direct && to.curve == Curve::kRelu});
      }
      if (!direct) FinishRows(sums, stride, pixels, channels, to);
    }
  }

  // Every panel takes a slice of the inputs before any takes the next. The order of sums is the
  // same.
  void MultiplySlices(Source whole, Range pixels, Range panels, float* sums,
                      const Destination& to) const {
    const Blocks slices(depth_, 16, kSliceDepth, 1);
    for (int i = 0; i < slices.count(); ++i) {
      const Source slice = {whole.data + slices[i].begin, whole.row_stride, slices[i].size()};
      for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
        float* const own = sums + panel.column * RoundUp(pixels.size(), 4);
        Multiply({.sources = {&slice, 1},
                  .rows = pixels.size(),
                  .weights = Packed(panel) + (1 + slices[i].begin) * int64_t{panel.width},
                  .width = panel.width,
                  .bias = Packed(panel),
                  .out = own,
                  .out_row_stride = panel.width,
                  .continues = i > 0});
        if (i + 1 == slices.count())
          FinishRows(own, panel.width, pixels,
                     {panel.first_channel, panel.first_channel + panel.channels}, to);
      }
    }
  }

  std::optional<DepthwiseFilter> depthwise_;
  ConvShape shape_;
  Finishing finishing_;
  int depth_;
  std::vector<Panel> panels_;
  int64_t columns_;
  int paired_vectors_;
  Tensor memory_;
  float* packed_;
};

}  // namespace

std::unique_ptr<Conv> MakeGemm(const ConvLayer* depthwise, const ConvLayer& layer) {
  return std::make_unique<Gemm>(depthwise, layer);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakeGemm);

std::unique_ptr<Conv> GemmConv(const ConvLayer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeGemm)(nullptr, layer);
}

std::unique_ptr<Conv> SeparableConv(const ConvLayer& depthwise, const ConvLayer& pointwise) {
  return HWY_DYNAMIC_DISPATCH(MakeGemm)(&depthwise, pointwise);
}

}  // namespace libreyolo::kernels
#endif
