#include "export/onnx/writer.h"

#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/testing/operator_cases.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::exporting {
namespace {

void ExpectOutput(const std::filesystem::path& path, const Tensor& want, float tolerance) {
  ThreadPool pool(1);
  ASSERT_OK_AND_ASSIGN(const OpenedExport opened, ort::Open(path, 1));
  const int64_t shape[] = {1, 3, 6, 8};
  const std::span<const int64_t> inputs[] = {shape};
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Session> session,
                       opened.executable->NewSession(inputs, pool));
  const Tensor input = OperatorInput(1);
  for (int i = 0; i < 3 * 48; ++i)
    session->inputs()[0].floats()[i % 48 * 3 + i / 48] = input.floats()[i];
  ASSERT_OK(session->Run(pool, {}));
  const View& got = session->FloatOutputs()[0];
  EXPECT_EQ(ElementCount(got.layout.shape) / got.layout.shape[0], want.size());
  EXPECT_THAT(std::span(got.data(), want.size()),
              ::testing::Pointwise(::testing::FloatNear(tolerance), want.floats()));
}

TEST(Onnx, AgreesWithTheCpuBackEndOnEveryOperator) {
  const std::filesystem::path path = NewTempDir() / "one.onnx";
  for (const auto& [name, graph] : OperatorCases()) {
    const Tensor want = RunOnCpu(graph, OperatorInput(1));
    const graph::Graph portable = PortableForm(graph);
    for (const OnnxOptions& options : {OnnxOptions{1, LeastOpset(portable)}, {0}, {2, 18, true}}) {
      SCOPED_TRACE(name + " at opset " + std::to_string(options.opset));
      ASSERT_OK(WriteOnnx(portable, {}, options, path));
      ExpectOutput(path, want, options.half ? 5e-3f : 1e-5f);
    }
  }
}

TEST(Onnx, KeepsTheWeightsOfALargeModelBesideIt) {
  graph::Graph graph;
  const graph::Value images = Input(graph, "images", {graph::Dim::Batch(), 3, 6, 8});
  const graph::Value filters = Table(graph, {16, 3, 3, 3}, [](int i) { return i % 7 * 0.1; });
  graph.AddOutput("output", Conv(images, filters, std::nullopt, {}));
  const std::filesystem::path path = NewTempDir() / "one.onnx", weights = path.string() + ".data";
  ASSERT_OK(WriteOnnx(graph, {}, {.opset = 13, .most_bytes = 1000, .weights_file = weights}, path));
  EXPECT_LT(file_size(path), 1000u);
  EXPECT_GE(file_size(weights), 16 * 27 * sizeof(float));
  ExpectOutput(path, RunOnCpu(graph, OperatorInput(1)), 1e-4f);
}

}  // namespace
}  // namespace libreyolo::exporting
