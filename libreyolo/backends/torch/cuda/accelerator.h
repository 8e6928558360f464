// What a whole model needs of a GPU. Behind this interface, the same plan also runs on the host,
// with the kernels' host code, which is how it is tested where there is no GPU.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_ACCELERATOR_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_ACCELERATOR_H_

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

#include "kernels/cuda/pipeline_slots.h"
#include "kernels/quant/execute/cuda/execute.h"

namespace libreyolo::gpu {

// A stream of its own. One thread at a time may use it.
class Queue {
 public:
  virtual ~Queue() = default;

  // Calls `work` with this as the current stream, and waits for what it queued.
  virtual void Run(absl::FunctionRef<void()> work) = 0;
  // Within Run. Returns what queues the kernels of `work` again, on the same memory, in one launch.
  virtual std::function<void()> Capture(std::function<void()> work) = 0;
};

struct Accelerator {
  // Queues a job on the current stream, or throws. Empty if its slot has no kernel.
  template <class Job>
  using Kernel = std::function<void(const Job&)>;

  at::Device device;
  std::function<std::unique_ptr<Queue>()> new_queue;
  Kernel<kernels::cuda::Resize> resize;
  Kernel<kernels::cuda::Epilogue> epilogue;
  Kernel<kernels::cuda::NarrowDeform> deform;
  Kernel<kernels::cuda::Propose> propose;
  Kernel<kernels::cuda::Suppress> suppress;
  Kernel<kernels::cuda::Fp8Gemm> fp8_gemm;

  // Host memory that the device copies from and to without the host's help.
  at::TensorOptions pinned(at::ScalarType type) const {
    return at::TensorOptions(type).pinned_memory(!device.is_cpu());
  }
};

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_ACCELERATOR_H_
