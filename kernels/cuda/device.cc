#include "kernels/cuda/device.h"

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
  return absl::InternalError(absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

void* Mirror::Copy(const void* host, size_t bytes) {
  void* device = nullptr;
  Require(ToStatus(cudaMalloc(&device, bytes)));
  arrays_.push_back({{device, cudaFree}, const_cast<void*>(host), bytes});
  Require(ToStatus(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice)));
  return device;
}

void Mirror::Download() {
  for (const auto& [device, host, bytes] : arrays_)
    Require(ToStatus(cudaMemcpy(host, device.get(), bytes, cudaMemcpyDeviceToHost)));
}

}  // namespace libreyolo::kernels
