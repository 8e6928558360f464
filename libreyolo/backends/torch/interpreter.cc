#include "libreyolo/backends/torch/interpreter.h"

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/upsample_nearest2d.h>

#include <ATen/ops/hardswish.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <algorithm>

#include "libreyolo/backends/torch/functions.h"
#include "quant/packing.h"

namespace libreyolo::aten {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

at::Tensor WithTrailingZeros(const at::Tensor& x, int count) {
  return count > 0 ? at::constant_pad_nd(x, {0, count, 0, count}) : x;
}

std::optional<at::Tensor> SumOfTerms(const std::vector<at::Tensor>& attention) {
  std::optional<at::Tensor> sum;
  for (at::Tensor term : std::span(attention).subspan(3)) {
    if (term.size(0) > 1) term = term.repeat({attention[0].size(0) / term.size(0), 1, 1, 1});
    sum = sum ? sum->add(term) : term;
  }
  return sum;
}

// topk leaves the order of equals open.
std::tuple<at::Tensor, at::Tensor> Top(const at::Tensor& x, int64_t k) {
  const auto [values, indices] = x.sort(/*stable=*/true, -1, /*descending=*/true);
  return {values.narrow(-1, 0, k), indices.narrow(-1, 0, k)};
}

std::vector<at::Tensor> Picked(const std::vector<NodeId>& ids,
                               const std::vector<at::Tensor>& values) {
  std::vector<at::Tensor> picked;
  for (const NodeId id : ids) picked.push_back(values[id]);
  return picked;
}

}  // namespace

at::Tensor Compute(const Node& node, const std::vector<at::Tensor>& in, int64_t batch) {
  const Shape shape = ShapeForBatch(node.dims, batch);
  const at::Tensor &x = in[0], bias = in.size() > 2 ? in[2] : at::Tensor();
  switch (node.op) {
    case Op::kConv: {
      const auto& options = node.get<graph::ConvOptions>();
      // oneDNN's gradient of a strided 1x1 layer writes past its workspace unless the input's
      // channels fill whole vectors. Leaving out the unused pixels first gives the same result.
      if (in[1].size(2) * in[1].size(3) == 1 && options.strides() != Shape{1, 1} &&
          options.paddings() == Shape{0, 0} && x.size(1) % 16 != 0) {
        const Shape strides = options.strides();
        const at::Tensor used = WithTrailingZeros(x, options.trailing_zeros)
                                    .slice(2, 0, {}, strides[0])
                                    .slice(3, 0, {}, strides[1]);
        return at::conv2d(used, in[1], bias, Shape{1, 1}, Shape{0, 0}, Shape{1, 1}, options.groups);
      }
      return at::conv2d(WithTrailingZeros(x, options.trailing_zeros), in[1], bias,
                        options.strides(), options.paddings(), Shape(2, options.dilation),
                        options.groups);
    }
    case Op::kLinear:
      return at::linear(x, in[1], bias);
    case Op::kMatMul:
      return x.matmul(in[1]);
    case Op::kBatchNorm: {
      const auto [eps, momentum, training] = node.get<graph::BatchNormOptions>();
      return at::batch_norm(x, in[1], in[2], in[3], in[4], training, momentum, eps, true);
    }
    case Op::kMaxPool:
    case Op::kAveragePool: {
      const auto [window, stride, padding, zeros] = node.get<graph::PoolOptions>();
      const at::Tensor padded = WithTrailingZeros(x, zeros);
      return node.op == Op::kMaxPool
                 ? at::max_pool2d(padded, {window, window}, {stride, stride}, {padding, padding})
                 : at::avg_pool2d(padded, {window, window}, {stride, stride}, {padding, padding});
    }
    case Op::kUpsample:
      return at::upsample_nearest2d(x, {shape[2], shape[3]});
    case Op::kResize:
      return at::upsample_bilinear2d(x, {shape[2], shape[3]},
                                     node.get<graph::ResizeOptions>().align_corners);
    case Op::kMean:
      return shape[2] == 1 && shape[3] == 1 ? x.mean({2, 3}, true)
             : shape[2] == 1                ? x.mean(2, true)
             : shape[3] == 1                ? x.mean(3, true)
                                            : x;
    case Op::kBinExpectation: {
      const int64_t bins = x.size(1) / shape[1];
      const at::Tensor shares =
          x.reshape({shape[0], shape[1], bins, shape[2], shape[3]}).softmax(2);
      // Not arange, whose device a trace would fix, nor new_ones, which Core ML cannot convert.
      const at::Tensor ones =
          at::ones_like(x.select(3, 0).select(2, 0).select(0, 0).narrow(0, 0, bins));
      return shares.mul(ones.cumsum(0).sub(1).view({bins, 1, 1})).sum(2);
    }
    case Op::kSoftmax:
      return x.softmax(-1);
    case Op::kLayerNorm:
      return at::layer_norm(x, {shape.back()}, in[1], in[2], node.get<graph::NormOptions>().eps);
    case Op::kRmsNorm:
      return x.mul(x.square().mean(-1, true).add(node.get<graph::NormOptions>().eps).rsqrt())
          .mul(in[1]);
    case Op::kRowMax:
      return x.amax(-1, true);
    case Op::kRowSum:
      return x.sum(-1, true);
    case Op::kTopValues:
      return std::get<0>(Top(x, shape.back()));
    case Op::kTopIndices:
      return std::get<1>(Top(x, shape.back()));
    case Op::kGather:
      return x.expand({shape[0], -1, -1}).gather(1, in[1].unsqueeze(2).expand(shape));
    case Op::kAttention:
      return at::scaled_dot_product_attention(x.transpose(1, 2), in[1].transpose(1, 2),
                                              in[2].transpose(1, 2), SumOfTerms(in))
          .transpose(1, 2);
    case Op::kDeform:
      return Deform(x, in[1], in[2], node.get<graph::SampledLevels>());
    case Op::kGridSample:
      return at::grid_sampler(x, in[1], /*interpolation_mode=*/0, /*padding_mode=*/0,
                              /*align_corners=*/false);
    case Op::kFakeQuant:
      return FakeQuant(x, node.get<graph::FakeQuantOptions>());
    case Op::kDetach:
      return x.detach();
    case Op::kExp:
      return x.exp();
    case Op::kLog:
      return x.log();
    case Op::kSqrt:
      return x.sqrt();
    case Op::kSin:
      return x.sin();
    case Op::kAbs:
      return x.abs();
    case Op::kRelu:
      return x.relu();
    case Op::kSigmoid:
      return x.sigmoid();
    case Op::kSilu:
      return at::silu(x);
    case Op::kGelu:
      return at::gelu(x);
    case Op::kHardSwish:
      return at::hardswish(x);
    case Op::kPRelu:
      return x.prelu(in[1].flatten().to(x.scalar_type()));
    case Op::kAdd:
      return x.add(in[1]);
    case Op::kSubtract:
      return x.sub(in[1]);
    case Op::kMultiply:
      return x.mul(in[1]);
    case Op::kDivide:
      return x.div(in[1]);
    case Op::kMinimum:
      return x.minimum(in[1]);
    case Op::kMaximum:
      return x.maximum(in[1]);
    case Op::kReshape:
      return x.reshape(shape);
    case Op::kPermute:
      return x.permute(Shape(node.get<graph::Axes>().begin(), node.get<graph::Axes>().end()));
    case Op::kSlice: {
      const auto [axis, begin] = node.get<graph::AxisOptions>();
      return x.narrow(axis, begin, shape[axis]);
    }
    case Op::kConcat:
      return at::cat(in, node.get<graph::AxisOptions>().axis);
    case Op::kExpand:
      return x.expand(shape);
    case Op::kInput:
    case Op::kParameter:
    case Op::kPacked:
    case Op::kConstant:
    case Op::kCustom:
      break;
  }
  TORCH_CHECK(false, node.name, " is not computed from other nodes");
}

at::Tensor ToAten(const Tensor& tensor) {
  const bool integers = tensor.dtype() == DType::kInt64;
  const Tensor owner = integers ? tensor : tensor.ToFloat32();
  return at::from_blob(
      owner.bytes().data(), owner.shape(), [owner](void*) {},
      at::TensorOptions(integers ? at::kLong : at::kFloat));
}

at::Device ToAten(Device device) {
  return device.is_gpu() ? at::Device(at::kCUDA, static_cast<at::DeviceIndex>(device.gpu))
                         : at::kCPU;
}

Interpreter::Interpreter(graph::Graph graph, const Parameters& parameters, at::Device device,
                         at::ScalarType floats)
    : graph_(std::move(graph)), constants_(graph_.size()), steps_(graph_.size()) {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    steps_[id].inputs = node.inputs;
    if (node.op == Op::kParameter) {
      constants_[id] = parameters(node.name);
    } else if (node.op == Op::kConstant) {
      const at::Tensor table = ToAten(node.get<Tensor>());
      constants_[id] = table.to(device, table.is_floating_point() ? floats : at::kLong);
    } else if (node.op == Op::kPacked) {
      constants_[id] = ToAten(node.get<graph::Packed>()->Unpacked()).to(device);
    } else if (node.constant) {
      constants_[id] = Compute(node, Picked(node.inputs, constants_), 1);
    }
  }
  const std::vector<std::vector<NodeId>> readers = graph_.Readers();
  const auto folded = [&](NodeId id) {
    return id != graph::Graph::kOutside && graph_[id].constant;
  };
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (std::ranges::all_of(readers[id], folded)) constants_[id].reset();
  }
}

std::vector<at::Tensor> Interpreter::Run(std::span<const at::Tensor> inputs) const {
  TORCH_CHECK(inputs.size() == graph_.inputs().size());
  std::vector<at::Tensor> values = constants_;
  for (size_t i = 0; i < inputs.size(); ++i) values[graph_.inputs()[i].node] = inputs[i];
  std::vector<NodeId> last_reader(graph_.size());  // 0 for a node that nothing needs.
  for (const graph::Port& output : graph_.outputs()) last_reader[output.node] = graph_.size();
  for (NodeId id = graph_.size() - 1; id > 0; --id) {
    if (last_reader[id] == 0) continue;
    for (const NodeId input : steps_[id].inputs)
      last_reader[input] = std::max(last_reader[input], id);
  }
  const int64_t batch = inputs[0].size(0);
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (node.constant || node.op == Op::kInput || last_reader[id] == 0) continue;
    const auto& [sources, run] = steps_[id];
    values[id] =
        run ? run(Picked(sources, values), batch) : Compute(node, Picked(sources, values), batch);
    for (const NodeId input : sources) {
      if (last_reader[input] == id) values[input].reset();
    }
  }
  std::vector<at::Tensor> outputs;
  for (const graph::Port& output : graph_.outputs()) outputs.push_back(values[output.node]);
  return outputs;
}

}  // namespace libreyolo::aten
