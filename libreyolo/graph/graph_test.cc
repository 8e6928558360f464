#include "libreyolo/graph/graph.h"

#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/layers.h"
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

TEST(Parameters, LoadFindsATensorUnderItsOtherName) {
  const Graph graph = Classifier(2);
  StateDict stored;
  for (const auto& [name, tensor] : InitializeParameters(graph.declarations(), 1)) {
    if (name != "stem.weight" && name != "bn.num_batches_tracked") stored.Set(name, tensor);
  }
  ASSERT_OK_AND_ASSIGN(const StateDict loaded, LoadParameters(graph.declarations(), stored));
  EXPECT_EQ(Floats(loaded.Find("stem.weight")), Floats(stored.Find("twin.weight")));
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
