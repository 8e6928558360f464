#include "libreyolo/torch.h"

#include "libreyolo/backends/torch/backend.h"

namespace libreyolo {

void EnableTorch() {
  RegisterBackend("torch", aten::MakeExecutable);
  RegisterTorchScript(&aten::kTorchScript);
}

}  // namespace libreyolo
