#include "libreyolo/backends/exported.h"

#include <atomic>

namespace libreyolo {
namespace {

std::atomic<const TorchScript*> torch_script = nullptr;

}  // namespace

void RegisterTorchScript(const TorchScript* functions) { torch_script = functions; }

absl::StatusOr<const TorchScript*> FindTorchScript() {
  if (const TorchScript* functions = torch_script) return functions;
  return absl::FailedPreconditionError(
      "TorchScript needs LibTorch. Link //libreyolo:torch and call EnableTorch().");
}

}  // namespace libreyolo
