// Random graphs, planned with every pass, fusion and view, against each node computed on its own.
#include "libreyolo/backends/cpu/plan.h"

#include <cmath>
#include <random>

#include "kernels/common/cpu_features.h"
#include "kernels/common/test_data.h"
#include "kernels/elementwise/elementwise.h"
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/layers.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/graph/passes/quantize.h"
#include "libreyolo/testing/testing.h"
#include "quant/packing.h"
#include "quant/recipes.h"

namespace libreyolo::cpu {
namespace {

using namespace graph;

void Copy(const View& from, const View& to) {
  ThreadPool pool(1);
  kernels::ReferenceElementwise({kernels::Function::kCopy, from, from, to}, pool);
}

Tensor RowMajor(const View& view) {
  const Tensor tensor = Tensor::Zeros(DType::kFloat32, view.layout.shape);
  Copy(view, View::Of(tensor));
  return tensor;
}

std::vector<Tensor> RunPlan(const Graph& graph, Weights& weights, const std::vector<Tensor>& inputs,
                            int batch) {
  ThreadPool pool(2);
  Plan plan(graph, batch, weights, pool);
  for (size_t i = 0; i < inputs.size(); ++i) Copy(View::Of(inputs[i]), plan.inputs()[i].AsFloats());
  EXPECT_OK(plan.Run(pool, {}));
  std::vector<Tensor> outputs;
  for (const View& output : plan.FloatOutputs()) outputs.push_back(RowMajor(output));
  return outputs;
}

// A graph of one node leaves nothing to fuse, share or place.
std::vector<Tensor> RunNodeByNode(const Graph& graph, const StateDict& parameters,
                                  const Tensor& input, int batch) {
  std::vector<Tensor> values(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    if (node.op == Op::kInput) values[id] = input;
    if (node.constant && node.dtype == DType::kFloat32)
      values[id] = Evaluate(graph, id, parameters);
    if (node.op == Op::kInput || node.constant) continue;
    Graph single;
    std::vector<Tensor> inputs;
    for (NodeId& operand : node.inputs) {
      if (!graph[operand].constant) inputs.push_back(values[operand]);
      operand = (graph[operand].constant ? Constant(single, values[operand])
                                         : Input(single, "x", graph[operand].dims))
                    .id();
    }
    single.AddOutput("y", single.Add(node));
    Weights none({}, KernelSet::kReference);
    values[id] = RunPlan(single, none, inputs, batch)[0];
  }
  std::vector<Tensor> outputs;
  for (const Port& output : graph.outputs()) outputs.push_back(values[output.node]);
  return outputs;
}

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    maps_.push_back(
        Input(graph_, "images", {Dim::Batch(), Pick({1, 3, 16}), Pick({2, 4, 8}), Pick({2, 6})}));
    for (int i = 0; i < 10; ++i) maps_.push_back(Block(Pick({0, 1}) ? maps_.back() : Any()));
    graph_.AddOutput("last", maps_.back());
    graph_.AddOutput("any", Any());
  }

  const Graph& graph() const { return graph_; }

 private:
  int Pick(const std::vector<int>& choices) { return choices[random_() % choices.size()]; }
  Value Any() { return maps_[random_() % maps_.size()]; }
  Scope Next() { return Scope(graph_) / modules_++; }

  Value Unit(Value x, int width, int size = 1, int groups = 1) {
    x = Conv(Next(), x, width, {.size = size, .groups = groups, .bias = Pick({0, 1}) == 1});
    if (Pick({0, 0, 0, 1})) maps_.push_back(x);  // A later reader keeps it from being fused away.
    return BatchNorm(Next(), x);
  }

  // Gives eight features.
  Value TokenBlock(Value x) {
    const Value all = Linear(Next(), Pick({0, 1}) ? x : Concat({x, Abs(x)}, 2), 24);
    const auto heads = [&](int i) {
      return Reshape(Features(all, 8 * i, 8 * i + 8), {x.batch(), x.dim(1), 2, 4});
    };
    const Value mixed = Reshape(Attention(heads(0), heads(1), heads(2), {Pick({0, 1}) == 1}),
                                {x.batch(), x.dim(1), 8});
    const Value scaled =
        Linear(Next(), mixed, 8) * Table(graph_, {8}, [](int i) { return i / 4.0 - 1; });
    const Value ones = Expand(Scalar(graph_, 1), {x.batch(), x.dim(1), 1});
    return Concat(
        {Softmax(Features(scaled + mixed, 0, 4)), TopValues(mixed, 2), RowSum(scaled), ones}, 2);
  }

  Value Block(Value x) {
    const int channels = x.channels(), height = x.height(), width = x.width();
    switch (random_() % 16) {
      case 0:
        return Silu(Unit(x, Pick({4, 8, 20}), Pick({1, 3})));
      case 1:
        return Silu(Unit(Relu(Unit(x, channels, 3, channels)), Pick({4, 16})));
      case 2:
        return x + Silu(Unit(x, channels, 3) + Unit(x, channels));
      case 3:
        return Concat({Silu(Unit(x, 8)), x, Silu(Unit(x, 4))});
      case 4:
        return Relu(Unit(Concat({x, MaxPool(x, {3, 1, 1}), x}), 8));
      case 5:
        return Silu(Unit(Concat({Upsample(AveragePool(x, {2, 2}), 2), x}), 16));
      case 6:
        return Slice(x, 1, channels / 2, channels);
      case 7:
        return Permute(x, {0, 1, 3, 2});
      case 8:
        return Reshape(x, {x.batch(), channels, width, height});
      case 9:
        return Concat({Slice(x, 3, 1, width), Sigmoid(Slice(x, 3, 0, 1))}, 3);
      case 10:
        return BatchNorm(Next(), x * Sigmoid(Unit(x, 1)));
      case 11:
        return x + (Gelu(Conv(Next(), x, channels, {.size = 2})) * -0.5f + 0.25f);
      case 12:
        return MaxPool(x, {.window = 2, .trailing_zeros = 1});
      case 13:
      case 14:
        return Reshape(Permute(TokenBlock(Permute(Reshape(x, {x.batch(), channels, height * width}),
                                                  {0, 2, 1})),
                               {0, 2, 1}),
                       {x.batch(), 8, height, width});
      default:
        return Unit(x, channels) + Unit(Relu(x), channels);
    }
  }

  std::mt19937 random_;
  Graph graph_;
  std::vector<Value> maps_;
  int modules_ = 0;
};

StateDict RandomParameters(const Graph& graph, std::mt19937& random) {
  StateDict parameters = InitializeParameters(graph.declarations(), random());
  for (const auto& [name, tensor] : parameters) {
    if (tensor.shape().size() != 1) continue;
    for (float& value : tensor.floats()) value += static_cast<float>(random() % 100) / 200;
  }
  return parameters;
}

// Every convolution and linear layer in int8, with inputs from -3 to 5.
Graph InInt8(const Graph& graph, const StateDict& parameters) {
  const quant::Recipe& recipe = *quant::FindRecipe("int8");
  QuantizedModules modules;
  for (const auto& [name, kind] : graph.declarations().modules) {
    if (kind != "Conv2d" && kind != "Linear") continue;
    modules[name] = {std::make_shared<const quant::PackedWeight>(quant::PackedWeight::Of(
                         *parameters.Find(name + ".weight"), recipe.weights)),
                     FakeQuantOptions{*InputQuantizer(recipe, quant::Range{-3, 5}), true}};
  }
  return WithQuantization(graph, modules);
}

// The root of the mean square of the differences, over 0.1 plus that of the wanted values.
double TypicalError(const Tensor& got, const Tensor& want) {
  double errors = 0, values = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    errors += std::pow(got.floats()[i] - want.floats()[i], 2) / static_cast<double>(want.size());
    values += std::pow(want.floats()[i], 2) / static_cast<double>(want.size());
  }
  return std::sqrt(errors) / (0.1 + std::sqrt(values));
}

std::vector<std::string_view> StoredTypes(const Graph& graph, Weights& weights) {
  ThreadPool pool(1);
  const Plan plan(graph, 1, weights, pool);
  std::vector<std::string_view> types;
  for (const StepInfo& step : plan.steps()) types.push_back(step.output_type);
  return types;
}

TEST(Plan, EqualsEachNodeComputedAlone) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph made(seed);
    const Graph& graph = made.graph();
    std::mt19937 random(seed);
    const StateDict parameters = RandomParameters(graph, random);
    const int batch = 1 + seed % 2;
    const Tensor input = kernels::RandomTensor(random, ShapeForBatch(graph[0].dims, batch));
    const std::vector<Tensor> want = RunNodeByNode(graph, parameters, input, batch);
    Weights weights(parameters);
    const std::vector<Tensor> got = RunPlan(graph, weights, {input}, batch);
    for (size_t i = 0; i < want.size(); ++i)
      EXPECT_LE(kernels::LargestError(got[i], want[i]), 2e-5);
  }
}

// The models of AMX and VNNI are among the instruction sets, so every CPU makes narrow plans here.
TEST(Plan, NarrowPlansFollowTheReferencesOnEveryInstructionSet) {
  std::map<std::string_view, int> stored;
  int int8_runs = 0, equal_int8_runs = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    const RandomGraph made(seed);
    std::mt19937 random(seed);
    const StateDict parameters = RandomParameters(made.graph(), random);
    const int batch = 1 + seed % 2;
    const Tensor input = kernels::RandomTensor(random, ShapeForBatch(made.graph()[0].dims, batch));
    for (const auto& [int8, half] : {std::pair(false, true), {true, false}, {true, true}}) {
      const Graph graph = int8 ? InInt8(made.graph(), parameters) : made.graph();
      Weights plain(parameters, KernelSet::kReference);
      const Tensor want = RunPlan(graph, plain, {input}, batch)[0];
      kernels::ForEachInstructionSet([&](std::string_view name) {
        Weights weights(parameters, KernelSet::kFast, half);
        const double error = TypicalError(RunPlan(graph, weights, {input}, batch)[0], want);
        EXPECT_LE(error, 0.03) << name << ", seed " << seed << ", int8 " << int8;
        for (const std::string_view type : StoredTypes(graph, weights)) ++stored[type];
        int8_runs += !half;
        equal_int8_runs += !half && error < 1e-5;
      });
    }
  }
  // Without half, results differ only where the last bit of a sum moves a value to the next level.
  EXPECT_GT(equal_int8_runs, 0.9 * int8_runs);
  EXPECT_GT(stored["bf16"], 100);
  EXPECT_GT(stored["int8"], 100);
}

TEST(Plan, KeepsValuesNarrowThroughPoolingUpsamplingAndConcatenation) {
  Graph graph;
  const Scope s(graph);
  const Value x = Relu(Conv(s / 0, Input(graph, "x", {Dim::Batch(), 32, 8, 8}), 32, {}));
  const Value joined = Concat({Upsample(MaxPool(x, {2, 2}), 2), Slice(x, 1, 16, 32)});
  graph.AddOutput("y", Conv(s / 1, joined, 32, {.size = 3, .stride = 2}));
  const StateDict parameters = InitializeParameters(graph.declarations(), 1);
  const auto expect_narrow = [](std::vector<std::string_view> types, std::string_view narrow) {
    EXPECT_EQ(types.back(), "fp32");
    types.pop_back();
    EXPECT_THAT(types,
                ::testing::AllOf(::testing::SizeIs(::testing::Ge(3)), ::testing::Each(narrow)));
  };
  kernels::ForEachInstructionSet([&](std::string_view name) {
    SCOPED_TRACE(name);
    Weights whole(parameters), half(parameters, KernelSet::kFast, true);
    expect_narrow(StoredTypes(graph, whole), "fp32");
    expect_narrow(StoredTypes(graph, half), half.multiplies_bf16() ? "bf16" : "fp32");
    expect_narrow(StoredTypes(InInt8(graph, parameters), whole), "int8");
  });
}

TEST(Plan, ViewsFollowPyTorchsOrder) {
  Graph graph;
  const Value x = Input(graph, "x", {Dim::Batch(), 2, 1, 2});
  const Value wide = Slice(Upsample(x, 2), 2, 0, 1);
  graph.AddOutput("y", Permute(Reshape(Concat({wide, x}, 3), {x.batch(), 4, 3}), {0, 2, 1}));
  const float values[] = {1, 2, 3, 4};
  Weights none({});
  const Tensor got = RunPlan(graph, none, {Tensor::FromFloats({1, 2, 1, 2}, values)}, 1)[0];
  // Before the permutation: [1 1 2], [2 1 2], [3 3 4], [4 3 4].
  EXPECT_THAT(std::vector(got.floats().begin(), got.floats().end()),
              ::testing::ElementsAre(1, 2, 3, 4, 1, 1, 3, 3, 2, 2, 4, 4));
}

TEST(Plan, RunsAResidualBlockAsTwoKernelsWithNoCopy) {
  Graph graph;
  const Scope s(graph);
  const Value x = Input(graph, "x", {Dim::Batch(), 16, 8, 8});
  const auto unit = [&](int i, Value in, ConvLayerOptions options) {
    return Silu(BatchNorm(s / i / "bn", Conv(s / i, in, 16, options)));
  };
  const Value left = unit(0, x, {}), right = unit(1, x, {});
  graph.AddOutput("y", right + unit(3, unit(2, left, {.size = 3, .groups = 16}), {}));
  Weights weights(InitializeParameters(graph.declarations(), 1));
  ThreadPool pool(1);
  const Plan plan(graph, 1, weights, pool);
  std::vector<std::string_view> kernels;
  for (const StepInfo& step : plan.steps()) kernels.push_back(step.kernel);
  EXPECT_THAT(kernels, ::testing::ElementsAre("pointwise", "separable"));
}

TEST(Plan, KeepsWinogradForMapsThatRepayItsLargerWeights) {
  const auto layer = [](int side) {
    Graph graph;
    const Value x = Input(graph, "x", {Dim::Batch(), 16, side, side});
    graph.AddOutput("y", Conv(Scope(graph) / "conv", x, 16, {.size = 3}));
    return graph;
  };
  Weights weights(InitializeParameters(layer(7).declarations(), 1));
  ThreadPool pool(1);
  for (const int side : {7, 14, 8, 9}) {
    const Plan plan(layer(side), 1, weights, pool);
    EXPECT_EQ(plan.steps()[0].kernel == "winograd", side > 8) << side;
  }
}

// Too large for the parity gate's trials, and multiplied in slices.
TEST(Plan, MultipliesAHugeLayerOfOddSize) {
  constexpr int kRows = 13, kIn = 1601, kOut = 701;
  Graph graph;
  const Value x = Input(graph, "x", {Dim::Batch(), kIn, 1, kRows});
  graph.AddOutput("y", Conv(Scope(graph) / "conv", x, kOut, {}));
  const StateDict parameters = InitializeParameters(graph.declarations(), 1);
  std::mt19937 random(1);
  const Tensor input = kernels::RandomTensor(random, {1, kIn, 1, kRows}),
               want = Tensor::Zeros(DType::kFloat32, {1, kOut, 1, kRows});
  const float *weight = parameters.Find("conv.weight")->floats().data(),
              *in = input.floats().data();
  for (int i = 0; i < kOut * kRows; ++i) {
    double sum = 0;
    for (int k = 0; k < kIn; ++k)
      sum += double{weight[i / kRows * kIn + k]} * in[k * kRows + i % kRows];
    want.floats()[i] = static_cast<float>(sum);
  }
  Weights weights(parameters);
  EXPECT_LE(kernels::LargestError(RunPlan(graph, weights, {input}, 1)[0], want), 2e-5);
}

TEST(Plan, CutsLongUnfusedAttentionIntoRunsThatShareTheirKeys) {
  const auto layer = [](bool fused) {
    Graph graph;
    const Value x =
        Reshape(Input(graph, "x", {Dim::Batch(), 2050, 24}), {Dim::Batch(), 2050, 2, 12});
    graph.AddOutput("y",
                    Attention(Slice(x, 3, 0, 4), Slice(x, 3, 4, 8), Slice(x, 3, 8, 12), {fused}));
    return graph;
  };
  std::mt19937 random(1);
  const Tensor input = kernels::RandomTensor(random, {1, 2050, 24});
  Weights none({});
  EXPECT_LE(kernels::LargestError(RunPlan(layer(false), none, {input}, 1)[0],
                                  RunPlan(layer(true), none, {input}, 1)[0]),
            2e-5);
  ThreadPool pool(1);
  const Plan plan(layer(false), 1, none, pool);
  EXPECT_EQ(std::ranges::count(plan.steps(), "matmul", &StepInfo::kernel), 2 * 4 * 2);
  EXPECT_EQ(std::ranges::count(plan.steps(), Shape{1, 1, 4, 2050}, &StepInfo::output_shape), 2);
}

}  // namespace
}  // namespace libreyolo::cpu
