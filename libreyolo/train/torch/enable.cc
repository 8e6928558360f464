#include "libreyolo/torch.h"

#include <torch/version.h>

#include <mutex>

#include "libreyolo/backends/torch/backend.h"
#include "libreyolo/train/torch/trainer.h"

#ifdef LIBREYOLO_CUDA
#include "libreyolo/backends/torch/cuda/cuda.h"
#endif

namespace libreyolo {

void EnableTorch() {
  static std::once_flag once;
  std::call_once(once, [] {
    RegisterBackend("torch", aten::MakeExecutable);
    RegisterTorchScript(&aten::kTorchScript);
    RegisterAccelerators([] { return Accelerators{.torch = TORCH_VERSION}; });
    train::TheTrainerFactory() = train::MakeTorchTrainer;
#ifdef LIBREYOLO_CUDA
    gpu::EnableCuda();
#endif
  });
}

}  // namespace libreyolo
