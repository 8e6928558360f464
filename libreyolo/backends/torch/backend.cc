#include "libreyolo/backends/torch/backend.h"

#include <mutex>

#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/backends/torch/session.h"
#include "libreyolo/graph/passes/passes.h"

namespace libreyolo::aten {
namespace {

// Keeps the interpreter of the latest input size. Making another costs less than a run.
class TorchExecutable : public Executable {
 public:
  explicit TorchExecutable(NetworkSource network) : network_(std::move(network)) {}

  absl::Status Use(ImageSize size, ThreadPool&, User use) override {
    return Guarded([&] {
      const std::shared_ptr<const Interpreter> interpreter = For(size);
      const auto forward = [&](const at::Tensor& input) { return interpreter->Run({&input, 1}); };
      return UseForward(forward, interpreter->graph().InputShape(), network_.threads, use);
    });
  }

 private:
  std::shared_ptr<const Interpreter> For(ImageSize size) {
    const std::lock_guard lock(mutex_);
    if (size != size_) {
      interpreter_ = std::make_shared<const Interpreter>(
          FoldForInference(DecomposeAttention(network_.build(size), /*also_fused=*/false)),
          [&](const std::string& name) {
            return ToAten(network_.parameters.Find(name)->ToFloat32());
          });
      size_ = size;
    }
    return interpreter_;
  }

  const NetworkSource network_;
  std::mutex mutex_;
  ImageSize size_;
  std::shared_ptr<const Interpreter> interpreter_;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(NetworkSource network) {
  return std::make_unique<TorchExecutable>(std::move(network));
}

}  // namespace libreyolo::aten
