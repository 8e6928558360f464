#include "libreyolo/backends/torch/interpreter.h"

#include "libreyolo/backends/torch/functions.h"
#include "libreyolo/graph/layers.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/testing/operator_cases.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::aten {
namespace {

using namespace graph;

double Distance(const at::Tensor& a, const at::Tensor& b) {
  EXPECT_EQ(a.sizes(), b.sizes());
  return a.sub(b).abs().max().item<double>();
}

at::Tensor OutputOf(const Graph& graph, const at::Tensor& input) {
  return Interpreter(graph, nullptr).Run({&input, 1})[0];
}

TEST(Interpreter, AgreesWithTheCpuBackEndOnEveryOperator) {
  const Tensor input = OperatorInput(3);
  for (const auto& [name, graph] : OperatorCases()) {
    const at::Tensor ours = ToAten(RunOnCpu(graph, input));
    EXPECT_LT(Distance(OutputOf(graph, ToAten(input)), ours), 1e-5) << name;
    const Graph portable = PortableForm(graph);
    EXPECT_LT(Distance(OutputOf(portable, ToAten(input)), ours), 1e-5) << name;
  }
}

TEST(Interpreter, DeformHasTheGradientsOfGridSample) {
  const std::vector<OperatorCase> cases = OperatorCases();
  const Graph& graph = std::ranges::find(cases, "deform", &OperatorCase::name)->graph;
  const auto gradient = [](const Graph& form, at::ScalarType type) {
    const at::Tensor input = ToAten(OperatorInput(2)).to(type).requires_grad_();
    OutputOf(form, input).sin().sum().backward();
    return input.grad();
  };
  const at::Tensor want = gradient(DecomposeDeform(graph), at::kDouble);
  EXPECT_GT(want.abs().max().item<double>(), 1);
  EXPECT_LT(Distance(gradient(graph, at::kDouble), want), 1e-6);
  EXPECT_LT(Distance(gradient(graph, at::kFloat), want), 1e-4);
}

TEST(NormalizeBatch, EqualsATensOperatorsForwardAndBackward) {
  for (const auto activation :
       {kernels::Activation::kNone, kernels::Activation::kRelu, kernels::Activation::kSilu}) {
    // Several blocks, channels that fill no vector, and a mean far from zero.
    const at::Tensor waves =
        ToAten(Tensor::Zeros(DType::kFloat32, {2 * 60 * 50 * 21})).add(1).cumsum(0).sin();
    const auto results = [&](bool ours) {
      const auto leaf = [&](const at::Tensor& x) {
        return x.to(ours ? at::kFloat : at::kDouble).clone();
      };
      const std::vector<at::Tensor> in = {
          leaf(waves.view({2, 60, 50, 21}).permute({0, 3, 1, 2}).add(9)).requires_grad_(),
          leaf(waves.narrow(0, 0, 21)).requires_grad_(),
          leaf(waves.narrow(0, 40, 21)).requires_grad_(), leaf(waves.narrow(0, 7, 21)),
          leaf(waves.narrow(0, 9, 21).abs())};
      const BatchNormOptions options = {1e-3f, 0.03f, true};
      at::Tensor y = ours ? NormalizeBatch(in, options, activation)
                          : Compute({Op::kBatchNorm, {}, {}, options}, in, 2);
      if (!ours && activation != kernels::Activation::kNone)
        y = Compute({activation == kernels::Activation::kRelu ? Op::kRelu : Op::kSilu}, {y}, 2);
      // As a part of a concatenation, it gets a gradient with gaps.
      Compute({Op::kConcat, {}, {}, AxisOptions{1}}, {y, in[0].detach()}, 2)
          .square()
          .sum()
          .backward();
      return std::vector{y.detach(), in[0].grad(), in[1].grad(), in[2].grad(), in[3], in[4]};
    };
    const std::vector<at::Tensor> got = results(true), want = results(false);
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_LT(Distance(got[i], want[i]), 1e-5 * (1 + want[i].abs().max().item<double>())) << i;
  }
}

TEST(Interpreter, TrainingReachesParametersAndUpdatesStatistics) {
  Graph graph(Mode::kTrain);
  const Scope root(graph);
  const Value x = Input(graph, "images", {Dim::Batch(), 3, 6, 8});
  graph.AddOutput("y", Silu(BatchNorm(root / "bn", Conv(root / "conv", x, 5, {.size = 3}))));
  std::map<std::string, at::Tensor> store;
  for (const auto& [name, tensor] : InitializeParameters(graph.declarations(), 1)) {
    store[name] = ToAten(tensor).requires_grad_(name.ends_with("weight"));
  }
  const at::Tensor input = ToAten(OperatorInput(2)).add(1);
  Interpreter(graph, [&](const std::string& name) { return store.at(name); })
      .Run({&input, 1})[0]
      .sum()
      .backward();
  EXPECT_GT(store["conv.weight"].grad().abs().max().item<float>(), 0);
  EXPECT_GT(store["bn.running_mean"].abs().max().item<float>(), 0);
}

}  // namespace
}  // namespace libreyolo::aten
