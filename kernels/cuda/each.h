// Kernels that call a `__host__ __device__` function object for each index. Without nvcc, the same
// grid is walked on the CPU, so that a test can drive them.
#ifndef KERNELS_CUDA_EACH_H_
#define KERNELS_CUDA_EACH_H_

#include <cuda_runtime_api.h>

namespace libreyolo::kernels::cuda {

inline constexpr long kEachThreads = 256, kMostEachBlocks = 1024;

#ifdef __CUDACC__
template <class Work>
__global__ void __launch_bounds__(kEachThreads) EachKernel(const Work work, long count) {
  for (long i = blockIdx.x * kEachThreads + threadIdx.x; i < count; i += gridDim.x * kEachThreads)
    work(i);
}
#endif

template <class Work>
cudaError_t ForEach(long count, const Work& work, [[maybe_unused]] cudaStream_t stream) {
  const long needed = (count + kEachThreads - 1) / kEachThreads,
             blocks = needed < kMostEachBlocks ? needed : kMostEachBlocks;
#ifdef __CUDACC__
  if (blocks > 0) EachKernel<<<blocks, kEachThreads, 0, stream>>>(work, count);
  return cudaGetLastError();
#else
  for (long thread = 0; thread < blocks * kEachThreads; ++thread) {
    for (long i = thread; i < count; i += blocks * kEachThreads) work(i);
  }
  return cudaSuccess;
#endif
}

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_CUDA_EACH_H_
