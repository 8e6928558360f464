#include "libreyolo/testing/operator_cases.h"

#include <cmath>
#include <random>

#include "kernels/elementwise/elementwise.h"
#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/graph/ops.h"

namespace libreyolo {
namespace {

using namespace graph;

Value Noise(Value like, Shape shape) {
  const int seed = like.graph().size();
  return Table(like.graph(), std::move(shape), [&](int i) { return std::sin(i * i + seed) / 2; });
}
Value Tokens(Value x) { return Reshape(x, {x.batch(), 24, 8}); }
Value Heads(Value x) { return Reshape(x, {x.batch(), 24, 2, 4}); }
Value Positive(Value x) { return Abs(x) + 0.5f; }

constexpr std::pair<const char*, Value (*)(Value)> kCases[] = {
    {"conv", [](Value x) { return Conv(x, Noise(x, {6, 4, 3, 3}), Noise(x, {6}), {2, 1}); }},
    {"grouped_conv", [](Value x) { return Conv(x, Noise(x, {6, 2, 3, 3}), {}, {1, 2, 2, 2}); }},
    {"even_conv",
     [](Value x) { return Conv(x, Noise(x, {5, 4, 2, 2}), {}, {.trailing_zeros = 1}); }},
    {"linear", [](Value x) { return Linear(Tokens(x), Noise(x, {5, 8}), Noise(x, {5})); }},
    {"matmul", [](Value x) { return MatMul(x, Permute(Sin(x), {0, 1, 3, 2})); }},
    {"batch_norm",
     [](Value x) {
       return BatchNorm(x, Noise(x, {4}), Noise(x, {4}), Noise(x, {4}), Positive(Noise(x, {4})),
                        {});
     }},
    {"max_pool", [](Value x) { return MaxPool(x, {3, 2, 1}); }},
    {"even_max_pool", [](Value x) { return MaxPool(x, {2, 1, 0, 1}); }},
    {"average_pool", [](Value x) { return AveragePool(x, {3, 2, 1}); }},
    {"upsample", [](Value x) { return Upsample(x, 2); }},
    {"resize", [](Value x) { return Resize(x, 13, 5) + Resize(x, 13, 5, {true}); }},
    {"means", [](Value x) { return Mean(x) + Mean(x, 6, 1) * Mean(x, 1, 8); }},
    {"slopes",
     [](Value x) {
       return HardSwish(x * 4) + PRelu(x, Noise(x, {4, 1, 1})) + PRelu(x, Scalar(x.graph(), 0.2f));
     }},
    {"gather_in_a_fixed_order",
     [](Value x) {
       const Value order = Indices(x.graph(), 30, [](int i) { return i * 7 % 24; });
       return Gather(Tokens(x), order) + Gather(Noise(x, {1, 24, 8}), order);
     }},
    {"attention_with_terms",
     [](Value x) {
       const Value windows = Reshape(x, {x.batch() * 4, 6, 2, 4});
       return Reshape(Attention(windows, Sin(windows * 3), Exp(windows), {},
                                {Noise(x, {1, 2, 6, 6}), Noise(x, {4, 1, 6, 6})}),
                      x.dims());
     }},
    {"parallel_branches",
     [](Value x) {
       const auto conv = [&](int size) {
         return Conv(x, Noise(x, {4, 2, size, size}), Noise(x, {4}), {1, size / 2, 1, 2});
       };
       return (conv(1) * 0.3f + (x * Noise(x, {4, 1, 1}) + 1) + conv(3) + conv(3) + x) *
                  Noise(x, {1, 4, 1, 1}) +
              2;
     }},
    {"bin_expectation", [](Value x) { return BinExpectation(Concat({x, x * 3}), 4); }},
    {"softmax", [](Value x) { return Softmax(Tokens(x)); }},
    {"layer_norm",
     [](Value x) { return LayerNorm(Tokens(x), Noise(x, {8}), Noise(x, {8}), 0.1f); }},
    {"rms_norm", [](Value x) { return RmsNorm(Tokens(x), Noise(x, {8}), 0.1f); }},
    {"reductions", [](Value x) { return RowMax(Tokens(x)) - RowSum(Tokens(x)); }},
    {"top_values", [](Value x) { return TopValues(Tokens(x), 3); }},
    {"gather_with_ties",
     [](Value x) {
       const Value best =
           TopIndices(Reshape(Clamp(RowMax(Tokens(x)), 0, 0.8f), {x.batch(), 24}), 15);
       return Gather(Tokens(x), best) + Gather(Noise(x, {1, 24, 8}), best);
     }},
    {"attention", [](Value x) { return Attention(Heads(x), Heads(Sin(x * 3)), Heads(Exp(x))); }},
    {"deform",
     [](Value x) {
       const Value locations = Reshape(x * 0.7f + 0.5f, {x.batch(), 16, 2, 3, 2});
       const Value weights = Reshape(Features(Tokens(x), 0, 4), {x.batch(), 16, 2, 3});
       return Deform(Heads(Sin(x * 5)), locations, weights, {{3, 6, 2}, {2, 3, 1}});
     }},
    {"fake_quant",
     [](Value x) {
       return x.graph().Add({Op::kFakeQuant,
                             {x.id()},
                             x.dims(),
                             FakeQuantOptions{{.scale = 0x1p-7f, .zero_point = -50}}});
     }},
    {"functions", [](Value x) { return Concat({Exp(x), Log(Positive(x)), Sqrt(Positive(x))}); }},
    {"activations", [](Value x) { return Concat({Relu(x), Sigmoid(x), Silu(x), Gelu(x)}, 3); }},
    {"broadcasting", [](Value x) { return (x - Noise(x, {8})) / Positive(Noise(x, {4, 1, 1})); }},
    {"expand",
     [](Value x) {
       return Concat({Slice(x, 2, 1, 4), Expand(Noise(x, {1, 8}), {x.batch(), 4, 2, 8})}, 2);
     }},
};

void Copy(const View& from, const View& to) {
  ThreadPool pool(1);
  kernels::ReferenceElementwise({kernels::Function::kCopy, from, from, to}, pool);
}

}  // namespace

std::vector<OperatorCase> OperatorCases() {
  std::vector<OperatorCase> cases;
  for (const auto& [name, build] : kCases) {
    Graph graph;
    const Value images = Input(graph, "images", {Dim::Batch(), 3, 6, 8});
    graph.AddOutput("output", build(Concat({images, Sin(Slice(images, 1, 0, 1) * 7)})));
    cases.push_back({name, std::move(graph)});
  }
  return cases;
}

Tensor OperatorInput(int batch) {
  const Tensor input = Tensor::Uninitialized(DType::kFloat32, {batch, 3, 6, 8});
  std::mt19937 random(1);
  for (float& value : input.floats()) value = static_cast<float>(random() >> 8) * 0x1p-23f - 1;
  return input;
}

Tensor RunOnCpu(const Graph& graph, const Tensor& input) {
  ThreadPool pool(1);
  cpu::Weights none({});
  cpu::Plan plan(graph, static_cast<int>(input.shape()[0]), none, pool);
  Copy(View::Of(input), plan.inputs()[0].AsFloats());
  ABSL_CHECK_OK(plan.Run(pool, {}));
  const Tensor output = Tensor::Zeros(DType::kFloat32, plan.outputs()[0].layout.shape);
  Copy(plan.FloatOutputs()[0], View::Of(output));
  return output;
}

}  // namespace libreyolo
