#include "libreyolo/torch.h"

#include "libreyolo/backends/torch/backend.h"
#include "libreyolo/train/torch/learner.h"

namespace libreyolo {

void EnableTorch() {
  RegisterBackend("torch", aten::MakeExecutable);
  train::TheLearnerFactory() = train::MakeTorchLearner;
  RegisterTorchScript(&aten::kTorchScript);
}

}  // namespace libreyolo
