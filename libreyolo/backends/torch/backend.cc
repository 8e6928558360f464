#include "libreyolo/backends/torch/backend.h"

#include <memory>

#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/backends/torch/session.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/passes/passes.h"

namespace libreyolo::aten {
namespace {

class TorchExecutable : public Executable {
 public:
  explicit TorchExecutable(NetworkSource network) : network_(std::move(network)) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    std::shared_ptr<const Interpreter> interpreter;
    LY_RETURN_IF_ERROR(Guarded([&] {
      interpreter = interpreters_.Get(inputs, [&] { return NewInterpreter(inputs); });
      return absl::OkStatus();
    }));
    const graph::Graph& graph = interpreter->graph();
    return NewForwardSession(
        [interpreter](const at::Tensor& input) { return interpreter->Run({&input, 1}); },
        ShapeForBatch(graph[graph.inputs()[0].node].dims, inputs[0][0]), network_.threads);
  }

 private:
  std::shared_ptr<const Interpreter> NewInterpreter(InputShapes inputs) const {
    return std::make_shared<const Interpreter>(
        FoldForInference(DecomposeAttention(network_.build(inputs), /*also_fused=*/false)),
        [&](const std::string& name) {
          return ToAten(network_.parameters.Find(name)->ToFloat32());
        });
  }

  const NetworkSource network_;
  SharedAcrossBatches<const Interpreter> interpreters_;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(NetworkSource network) {
  return std::make_unique<TorchExecutable>(std::move(network));
}

}  // namespace libreyolo::aten
