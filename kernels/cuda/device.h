// What the CUDA kernels of every use share.
#ifndef KERNELS_CUDA_DEVICE_H_
#define KERNELS_CUDA_DEVICE_H_

#include <cuda_runtime_api.h>

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "kernels/registry.h"

namespace libreyolo::kernels {

// A kernel queues its work on the stream. These slots have no reference: they resolve to null
// without a GPU, or if the kernel fails its probe on it, and the caller needs a portable path.
template <class Args>
using CudaSlot = Slot<absl::Status(const Args&, cudaStream_t)>;

bool HasGpu();
// Whether the current GPU multiplies E4M3.
bool HasFp8Gpu();

absl::Status ToStatus(cudaError_t error);

// For probes, since the registry reports what they throw.
void Require(const absl::Status& status);

// Mirrors a probe's small host arrays in GPU memory, or for tests without a GPU, in other host
// memory.
class Mirror {
 public:
  // Points `data`, unless it is null, at a copy on the GPU.
  template <class T>
  void Upload(T*& data, int64_t count) {
    if (data && count > 0)
      data = static_cast<T*>(Copy(data, count * sizeof(T), std::is_const_v<T>));
  }

  // Waits for the default stream.
  void Download();

 private:
  struct Array {
    std::unique_ptr<void, cudaError_t (*)(void*)> device;
    void* host;
    size_t bytes;
    bool comes_back;
  };

  void* Copy(const void* host, size_t bytes, bool read_only);
  void Transfer(void* to, const void* from, size_t bytes) const;

  const bool on_gpu_ = HasGpu();

  std::vector<Array> arrays_;
};

}  // namespace libreyolo::kernels

#endif  // KERNELS_CUDA_DEVICE_H_
