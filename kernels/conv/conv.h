// Two-dimensional convolution on channels-last floats, with its neighbours fused in.
#ifndef KERNELS_CONV_CONV_H_
#define KERNELS_CONV_CONV_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/common/activation.h"
#include "kernels/common/feature_map.h"
#include "kernels/registry.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// A convolution's epilogue, which computes activation(x) * scale + shift.
struct Response {
  Activation activation = Activation::kNone;
  float scale = 1, shift = 0;
};

// All that is known of a convolution before its input size.
struct ConvLayer {
  Tensor weights;  // [out_channels, in_channels / groups, height, width]
  Tensor bias;     // [out_channels]
  int stride = 1;
  int padding = 0;  // Zeros on every side. An even filter may have one more after the input.
  int dilation = 1;
  int groups = 1;
  Response response;
  // Lets a kernel round the inputs and weights to bfloat16, or on Arm to fp16, where that is
  // faster.
  bool allow_bf16 = false;
  // A hint that its outputs will have at most kFewPixels each. Larger ones are served all the same.
  bool few_pixels = false;
  static constexpr int kFewPixels = 8 * 8;
  // Lets a kernel compute SiLU and GELU only to within 3e-4.
  bool rough_activation = false;
  // If set, these hold down the rows, and `stride` and `padding` only along them.
  std::optional<int> row_stride, row_padding;
  // Asks for an order of sums that does not depend on the width of the CPU's vectors. In a
  // quantized network the last bit of a sum can move a value to the next level, and that change
  // then spreads.
  bool same_on_every_cpu = false;

  // Whether it goes to SpecialConvSlot(). No other slot gets such a layer.
  bool is_special() const {
    return row_stride || row_padding || response.activation == Activation::kHardSwish;
  }
};

// A depthwise layer and then a pointwise one of one group, which takes the addend and residual.
struct SeparableLayers {
  ConvLayer depthwise, pointwise;
};

// A layer's numbers without its tensors.
struct ConvShape {
  explicit ConvShape(const ConvLayer& layer)
      : out_channels(static_cast<int>(layer.weights.shape()[0])),
        in_channels(static_cast<int>(layer.weights.shape()[1]) * layer.groups),
        height(static_cast<int>(layer.weights.shape()[2])),
        width(static_cast<int>(layer.weights.shape()[3])),
        stride(layer.stride),
        padding(layer.padding),
        dilation(layer.dilation),
        groups(layer.groups),
        row_stride(layer.row_stride.value_or(stride)),
        row_padding(layer.row_padding.value_or(padding)) {}

  int taps() const { return height * width; }
  int group_inputs() const { return in_channels / groups; }
  int group_outputs() const { return out_channels / groups; }
  bool axes_alike() const { return row_stride == stride && row_padding == padding; }
  bool pointwise() const { return axes_alike() && taps() == 1 && stride == 1 && padding == 0; }
  // A 3x3 filter that keeps the size of the map.
  bool same_3x3() const {
    return axes_alike() && height == 3 && width == 3 && stride == 1 && dilation == 1 &&
           padding == 1;
  }
  bool depthwise() const { return groups == in_channels && groups == out_channels; }

  int out_channels, in_channels, height, width, stride, padding, dilation, groups;
  int row_stride, row_padding;
};

// output = response(convolution + bias + addend) + residual. The output overlaps nothing else.
struct ConvArgs {
  // Joined along their channels. Only a pointwise layer of one group takes several.
  std::vector<FeatureMap> inputs;
  FeatureMap output;
  FeatureMap addend;    // Optional. If smaller than the output, by a whole factor, pixels repeat.
  FeatureMap residual;  // Optional.
};

// Which maps a kernel takes besides those of floats.
struct NarrowMaps {
  bool writes = false;  // An output of any storage, and an addend and a residual of bfloat16.
  bool reads_bf16 = false;
  const CodingTable* reads_bytes = nullptr;  // How inputs of bytes must be coded.
};

// A layer with its weights packed for one algorithm and instruction set. It serves every input
// size and any number of threads, and its result does not depend on the pool.
class Conv {
 public:
  virtual ~Conv() = default;

  virtual std::string_view name() const = 0;
  virtual void Run(const ConvArgs& args, ThreadPool& pool) const = 0;
  virtual NarrowMaps narrow_maps() const { return {}; }
};

// Plain loops in double precision: the definition that the fast kernels are tested against.
std::unique_ptr<Conv> ReferenceConv(const ConvLayer& layer);
std::unique_ptr<Conv> ReferenceSeparableConv(const SeparableLayers& layers);
// Takes the one input for the sums of a layer, bias included, and does the rest.
void ReferenceEpilogue(Response response, const ConvArgs& args, ThreadPool& pool);

template <class Layers>
using ConvFactorySlot = Slot<std::unique_ptr<Conv>(const Layers&)>;
ConvFactorySlot<ConvLayer>& ConvSlot();
ConvFactorySlot<ConvLayer>& SpecialConvSlot();
ConvFactorySlot<SeparableLayers>& SeparableConvSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_CONV_CONV_H_
