#include "kernels/cuda/device.h"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace libreyolo::kernels {

bool HasGpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

bool HasFp8Gpu() {
  int device = 0;
  cudaDeviceProp gpu = {};
  return HasGpu() && cudaGetDevice(&device) == cudaSuccess &&
         cudaGetDeviceProperties(&gpu, device) == cudaSuccess && 10 * gpu.major + gpu.minor >= 89;
}

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("CUDA: ", cudaGetErrorString(error))};
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

void* Mirror::Copy(const void* host, size_t bytes, bool read_only) {
  void* device = on_gpu_ ? nullptr : std::malloc(bytes);
  if (on_gpu_) Require(ToStatus(cudaMalloc(&device, bytes)));
  const auto on_host = [](void* memory) {
    std::free(memory);
    return cudaSuccess;
  };
  arrays_.push_back(
      {{device, on_gpu_ ? cudaFree : +on_host}, const_cast<void*>(host), bytes, !read_only});
  Transfer(device, host, bytes);
  return device;
}

void Mirror::Transfer(void* to, const void* from, size_t bytes) const {
  if (on_gpu_) return Require(ToStatus(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)));
  std::memcpy(to, from, bytes);
}

void Mirror::Download() {
  for (const auto& [device, host, bytes, comes_back] : arrays_) {
    if (comes_back) Transfer(host, device.get(), bytes);
  }
}

}  // namespace libreyolo::kernels
