#include "libreyolo/backends/torch/cuda/network.h"

#include <ATen/ops/from_blob.h>

#include "kernels/deform/cuda/problem.h"
#include "libreyolo/graph/op_table.h"
#include "libreyolo/graph/passes/passes.h"
#include "quant/packing.h"

namespace libreyolo::gpu {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;
using kernels::Activation;
using kernels::cuda::FloatType;
using Operands = std::vector<at::Tensor>;

FloatType TypeOf(const at::Tensor& x) {
  return x.scalar_type() == at::kHalf       ? FloatType::k16
         : x.scalar_type() == at::kBFloat16 ? FloatType::kBFloat16
                                            : FloatType::k32;
}

// The distance between the pixels or tokens of `x`, if it is a matrix of them, or else 0.
int64_t RowStride(const at::Tensor& x) {
  const at::Tensor rows = x.dim() == 4 ? x.permute({0, 2, 3, 1}) : x;
  if (rows.size(-1) > 1 && rows.stride(-1) != 1) return 0;
  int64_t stride = 0, count = 1;
  for (int64_t axis = rows.dim() - 2; axis >= 0; count *= rows.size(axis--)) {
    if (rows.size(axis) == 1) continue;
    if (count == 1) stride = rows.stride(axis);
    if (rows.stride(axis) != stride * count) return 0;
  }
  return count == 1 ? rows.size(-1) : stride;
}

class Planner {
 public:
  Planner(aten::Interpreter& network, const NetworkSource& source, const Accelerator& accelerator)
      : network_(network),
        graph_(network.graph()),
        readers_(graph_.Readers()),
        accelerator_(accelerator),
        half_(!source.half  ? at::kFloat
              : source.bf16 ? at::kBFloat16
                            : at::kHalf),
        fp8_(source.finalized && accelerator.fp8_gemm),
        fused_(graph_.size()) {}

  void Plan(NodeId id) {
    const Node& node = graph_[id];
    if (node.constant || fused_[id]) return;
    switch (node.op) {
      case Op::kConv:
      case Op::kLinear:
        if (!PlanFp8(id)) PlanLayer(id);
        return;
      case Op::kDeform:
        if (half_ != at::kFloat && accelerator_.deform) PlanHalfDeform(id);
        return;
      case Op::kMatMul:
      case Op::kAttention:
        return ComputeIn(half_, id);
      default:
        if (graph::DefinitionOf(graph_[id].op).precision == graph::Precision::kFloat32)
          ComputeIn(at::kFloat, id);
        return;
    }
  }

 private:
  void ComputeIn(at::ScalarType type, NodeId id) {
    network_.Replace(
        id, {graph_[id].inputs, [type, node = graph_[id]](Operands operands, int64_t batch) {
               for (at::Tensor& operand : operands) operand = operand.to(type);
               return aten::Compute(node, operands, batch);
             }});
  }

  // Moves `last` on to its only reader, if that is an `op` whose other operand, if any, `fits`.
  std::optional<NodeId> Absorb(NodeId& last, Op op, absl::FunctionRef<bool(const Node&)> fits) {
    const NodeId reader = readers_[last].size() == 1 ? readers_[last][0] : graph::Graph::kOutside;
    if (reader == graph::Graph::kOutside || fused_[reader] || graph_[reader].op != op ||
        graph_[reader].dims != graph_[last].dims)
      return std::nullopt;
    const std::vector<NodeId>& inputs = graph_[reader].inputs;
    const NodeId other = inputs.front() == last ? inputs.back() : inputs.front();
    if (!fits(graph_[other])) return std::nullopt;
    fused_[last = reader] = true;
    return other;
  }

  // Extends `last` over what one kernel can do after a layer, and returns the residual.
  std::optional<NodeId> AbsorbEpilogue(NodeId& last, kernels::cuda::Epilogue& job) {
    const graph::Dims dims = graph_[last].dims;
    for (const auto& [op, activation] : {std::pair(Op::kRelu, Activation::kRelu),
                                         {Op::kSilu, Activation::kSilu},
                                         {Op::kGelu, Activation::kGelu}}) {
      if (job.activation == Activation::kNone && Absorb(last, op, [](const Node&) { return true; }))
        job.activation = activation;
    }
    const auto is_number = [](const Node& node) {
      return node.constant && ElementCount(ShapeForBatch(node.dims, 1)) == 1;
    };
    if (const auto factor = Absorb(last, Op::kMultiply, is_number))
      job.scale = network_.constants()[*factor].item<float>();
    if (const auto term = Absorb(last, Op::kAdd, is_number))
      job.shift = network_.constants()[*term].item<float>();
    return Absorb(last, Op::kAdd,
                  [&](const Node& node) { return !node.constant && node.dims == dims; });
  }

  void PlanLayer(NodeId id) {
    const Node& node = graph_[id];
    const bool conv = node.op == Op::kConv;
    const int channels = static_cast<int>(node.dims[conv ? 1 : node.dims.size() - 1].fixed());
    const at::ScalarType type = graph::NeedsFloat32(node) ? at::kFloat : half_;
    const auto constant = [&](NodeId input) { return graph_[input].constant; };
    if (!accelerator_.epilogue ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), constant))
      return ComputeIn(type, id);

    const at::MemoryFormat format =
        conv ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
    const at::Tensor weights = network_.constants()[node.inputs[1]].to(type).contiguous(format),
                     bias = node.inputs.size() > 2
                                ? network_.constants()[node.inputs[2]].contiguous()
                                : at::Tensor();
    if (readers_[node.inputs[1]].size() == 1) network_.ReplaceConstant(node.inputs[1], {});
    kernels::cuda::Epilogue epilogue = {.channels = channels, .type = TypeOf(weights)};
    NodeId last = id;
    std::vector<NodeId> inputs = {node.inputs[0]};
    if (const std::optional<NodeId> residual = AbsorbEpilogue(last, epilogue))
      inputs.push_back(*residual);
    if (!conv && last == id && bias.defined()) {  // cuBLAS adds a bias for nothing.
      return network_.Replace(
          id, {inputs, [=, bias = bias.to(type)](const Operands& in, int64_t batch) {
                 return aten::Compute(node, {in[0].to(type), weights, bias}, batch);
               }});
    }
    network_.Replace(
        last, {inputs, [=, &kernel = accelerator_.epilogue](const Operands& in, int64_t batch) {
                 const at::Tensor y =
                     aten::Compute(node, {in[0].to(type).contiguous(format), weights}, batch)
                         .contiguous(format);
                 kernels::cuda::Epilogue job = epilogue;
                 job.rows = y.numel() / channels;
                 job.values = y.data_ptr();
                 if (bias.defined()) job.bias = bias.data_ptr<float>();
                 if (in.size() > 1 && in[1].scalar_type() == type)
                   job.residual_stride = RowStride(in[1]);
                 if (job.residual_stride > 0) job.residual = in[1].data_ptr();
                 kernel(job);
                 return in.size() > 1 && !job.residual ? y.add(in[1]) : y;
               }});
  }

  // A calibrated linear layer of E4M3 runs on the tensor cores.
  bool PlanFp8(NodeId id) {
    const Node &node = graph_[id], &rounding = graph_[node.inputs[0]],
               &stored = graph_[node.inputs[1]];
    if (!fp8_ || node.op != Op::kLinear || rounding.op != Op::kFakeQuant ||
        stored.op != Op::kPacked)
      return false;
    const quant::PackedWeight& packed = *stored.get<graph::Packed>();
    const int64_t columns = packed.shape[0], depth = packed.shape[1];
    if (packed.quantizer.code != quant::Code::kE4M3 || columns % 16 != 0 || depth % 16 != 0)
      return false;
    const float scale = rounding.get<graph::FakeQuantOptions>().quantizer.scale;
    const at::Tensor codes = at::from_blob(packed.codes.bytes().data(), {columns, depth}, at::kByte)
                                 .to(accelerator_.device, at::kByte, false, true),
                     scales = aten::ToAten(packed.Factors()).mul(scale).to(accelerator_.device),
                     bias = node.inputs.size() > 2
                                ? network_.constants()[node.inputs[2]].contiguous()
                                : at::Tensor();
    network_.Replace(id, {rounding.inputs, [=, half = half_, &kernel = accelerator_.fp8_gemm](
                                               const Operands& in, int64_t batch) {
                            const at::Tensor x = in[0].to(at::kHalf).contiguous(),
                                             y = x.new_empty(ShapeForBatch(node.dims, batch));
                            kernel({x.numel() / depth, depth, columns,
                                    static_cast<const unsigned short*>(x.data_ptr()), 1 / scale,
                                    codes.data_ptr<uint8_t>(), scales.data_ptr<float>(),
                                    bias.defined() ? bias.data_ptr<float>() : nullptr,
                                    static_cast<unsigned short*>(y.data_ptr())});
                            return y.to(half);
                          }});
    return true;
  }

  void PlanHalfDeform(NodeId id) {
    const Node& node = graph_[id];
    const auto side = [&](int input, int axis) {
      return static_cast<int>(graph_[node.inputs[input]].dims[axis].fixed());
    };
    kernels::DeformShape shape = {1, side(0, 1), side(2, 1), side(0, 2), side(0, 3)};
    for (const auto [height, width, points] : node.get<graph::SampledLevels>())
      shape.levels.push_back({height, width, points});
    const absl::StatusOr<kernels::cuda::DeformProblem> problem =
        kernels::cuda::MakeProblem({{shape}});
    if (!problem.ok()) return;
    network_.Replace(
        id, {node.inputs,
             [=, half = half_, &kernel = accelerator_.deform](const Operands& in, int64_t batch) {
               const at::Tensor value = in[0].to(half).contiguous(),
                                locations = in[1].to(at::kFloat).contiguous(),
                                weights = in[2].to(at::kFloat).contiguous(),
                                output = value.new_empty(ShapeForBatch(node.dims, batch));
               kernels::cuda::NarrowDeform job = {*problem, TypeOf(value), value.data_ptr(),
                                                  output.data_ptr()};
               job.problem.batch = static_cast<int>(value.size(0));
               job.problem.locations = locations.data_ptr<float>();
               job.problem.weights = weights.data_ptr<float>();
               kernel(job);
               return output;
             }});
  }

  aten::Interpreter& network_;
  const graph::Graph& graph_;
  const std::vector<std::vector<NodeId>> readers_;
  const Accelerator& accelerator_;
  const at::ScalarType half_;
  const bool fp8_;
  std::vector<bool> fused_;
};

}  // namespace

aten::Interpreter MakeNetwork(const NetworkSource& source, InputShapes inputs,
                              const Accelerator& accelerator) {
  graph::Graph graph =
      FoldForInference(DecomposeAttention(source.build(inputs), /*also_fused=*/false));
  if (!accelerator.deform) graph = DecomposeDeform(graph);
  aten::Interpreter network(
      std::move(graph),
      [&](const std::string& name) {
        return aten::ToAten(source.parameters.Find(name)->ToFloat32()).to(accelerator.device);
      },
      accelerator.device);
  Planner planner(network, source, accelerator);
  for (NodeId id = 0; id < network.graph().size(); ++id) planner.Plan(id);
  return network;
}

}  // namespace libreyolo::gpu
