#include "libreyolo/graph/graph.h"

#include <random>
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/layers.h"
#include "libreyolo/graph/op_table.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::graph {
namespace {

using ::testing::ElementsAre;

Graph Classifier(int classes, Mode mode = Mode::kInfer) {
  Graph graph(mode);
  const Scope s(graph);
  Value x = Input(graph, "images", {Dim::Batch(), 3, 9, 8});
  x = BatchNorm(s / "bn", Conv((s / "stem").TiedTo(s / "twin"), x, 4, {.size = 3, .stride = 2}));
  graph.AddOutput("output", Conv(s / "head" / 0, x, classes, {.bias = true, .initial_bias = -2}));
  return graph;
}

std::vector<float> Floats(const Tensor* tensor) {
  return {tensor->floats().begin(), tensor->floats().end()};
}

TEST(Graph, DeclaresPythonsNamesAndKeepsTheBatchOpen) {
  const Graph graph = Classifier(2);
  std::vector<std::string> names;
  for (const auto& [name, tensor] : InitializeParameters(graph.declarations(), 1))
    names.push_back(name);
  EXPECT_THAT(names, ElementsAre("stem.weight", "twin.weight", "bn.weight", "bn.bias",
                                 "bn.running_mean", "bn.running_var", "bn.num_batches_tracked",
                                 "head.0.weight", "head.0.bias"));
  EXPECT_EQ(CountParameters(graph.declarations()).trained, 4 * 27 + 8 + 2 * 4 + 2);
  EXPECT_EQ(graph.declarations().modules[1].kind, "BatchNorm2d");
  EXPECT_THAT(ShapeForBatch(graph[graph.outputs()[0].node].dims, 7), ElementsAre(7, 2, 5, 4));
}

TEST(Graph, BatchNormFollowsTheMode) {
  for (const Mode mode : {Mode::kInfer, Mode::kTrain}) {
    const Graph graph = Classifier(2, mode);
    const Node& norm = graph[graph[graph.outputs()[0].node].inputs[0]];
    EXPECT_EQ(norm.get<BatchNormOptions>().training, mode == Mode::kTrain);
  }
}

TEST(OpTable, AnErrorNamesTheNodeAndItsShapes) {
  Graph graph;
  const Value inputs[] = {Input(graph, "x", {Dim::Batch(), 3, 8, 8}),
                          Input(graph, "w", {4, 5, 1, 1})};
  const auto result = TryApply({.op = Op::kConv, .options = ConvOptions{}, .name = "stem"}, inputs);
  EXPECT_EQ(result.status().message(),
            "Conv 'stem' of [N, 3, 8, 8] [4, 5, 1, 1]: the channels do not match the weights and "
            "groups.");
  EXPECT_EQ(graph.size(), 2);
}

decltype(Node::options) SomeOptionsFor(Op op, int number) {
  if (op == Op::kConv) return ConvOptions{.stride = number, .groups = number};
  if (op == Op::kMaxPool || op == Op::kAveragePool) return PoolOptions{2, number};
  if (op == Op::kDeform) return SampledLevels{{1, 1, 1}};
  if (op == Op::kPermute) return Axes{number, 0};
  return AxisOptions{number, number - 1};
}

TEST(OpTable, AnyShapesGiveANodeOrAnErrorAndNeverAbort) {
  std::mt19937 random(1);
  const auto some_dims = [&] {
    Dims dims;
    for (size_t rank = random() % 6; rank > 0; --rank)
      dims.emplace_back(static_cast<int>(random() % 3));
    if (!dims.empty() && random() % 3 == 0) dims[random() % dims.size()] = Dim::Batch();
    return dims;
  };
  int accepted = 0, refused = 0;
  for (int round = 0; round < 50000; ++round) {
    Graph graph;
    const auto op = static_cast<Op>(round % (static_cast<int>(Op::kExpand) + 1));
    std::vector<Value> inputs;
    for (size_t count = DefinitionOf(op).min_inputs + random() % 2; count > 0; --count) {
      inputs.push_back(Input(graph, "x", some_dims()));
    }
    const bool ok =
        TryApply({op, {}, some_dims(), SomeOptionsFor(op, static_cast<int>(random() % 3))}, inputs)
            .ok();
    ASSERT_EQ(graph.size(), std::ssize(inputs) + (ok ? 1 : 0));
    ++(ok ? accepted : refused);
  }
  EXPECT_GT(accepted, 5000);
  EXPECT_GT(refused, 5000);
}

TEST(Parameters, LoadFindsATensorUnderItsOtherName) {
  const Graph graph = Classifier(2);
  StateDict stored;
  for (const auto& [name, tensor] : InitializeParameters(graph.declarations(), 1)) {
    if (name != "stem.weight" && name != "bn.num_batches_tracked") stored.Set(name, tensor);
  }
  ASSERT_OK_AND_ASSIGN(const StateDict loaded, LoadParameters(graph.declarations(), stored));
  EXPECT_EQ(Floats(loaded.Find("stem.weight")), Floats(stored.Find("twin.weight")));
}

TEST(Parameters, LoadFindsANonFiniteValueInAnyPlace) {
  Graph graph(Mode::kInfer);
  Scope(graph).DeclareParameter("weight", {150}, {-1, 1});
  const StateDict stored = InitializeParameters(graph.declarations(), 1);
  for (float& value : stored.Find("weight")->floats()) {
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      value = bad;
      EXPECT_THAT(LoadParameters(graph.declarations(), stored), FailsWith("NaN or infinity"));
    }
    value = 3e38f;
  }
  EXPECT_OK(LoadParameters(graph.declarations(), stored));
}

TEST(Parameters, TransferKeepsWhatFitsANewClassCount) {
  const StateDict old = InitializeParameters(Classifier(2).declarations(), 1);
  const StateDict moved = TransferParameters(Classifier(3).declarations(), old, 2);
  EXPECT_EQ(Floats(moved.Find("stem.weight")), Floats(old.Find("stem.weight")));
  EXPECT_THAT(Floats(moved.Find("head.0.bias")), ElementsAre(-2, -2, -2));
}

TEST(Evaluate, ComputesWhatDerivesFromParameters) {
  Graph graph;
  const Value matrix = Scope(graph).DeclareParameter("m", {2, 3}, {});
  const Value result =
      Concat({Permute(Slice(matrix, 1, 1, 3), {1, 0}) * 2, Sqrt(Slice(matrix, 1, 0, 1))});
  StateDict parameters;
  const float values[] = {1, 2, 3, 4, 5, 6};
  parameters.Set("m", Tensor::FromFloats({2, 3}, values));
  const Tensor got = Evaluate(graph, result.id(), parameters);
  EXPECT_THAT(Floats(&got), ElementsAre(4, 10, 1, 6, 12, 2));
  EXPECT_EQ(ConstantKey(graph, (matrix * 2).id()), ConstantKey(graph, (matrix * 2).id()));
  EXPECT_NE(ConstantKey(graph, (matrix * 2).id()), ConstantKey(graph, (matrix * 3).id()));
}

}  // namespace
}  // namespace libreyolo::graph
