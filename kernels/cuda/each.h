// Kernels that call a `__host__ __device__` function object for each index. Given the stream
// OnHost(), the same grid is walked on the CPU, for tests and as the reference of a probe.
#ifndef KERNELS_CUDA_EACH_H_
#define KERNELS_CUDA_EACH_H_

#include <cuda_runtime_api.h>

namespace libreyolo::kernels::cuda {

inline cudaStream_t OnHost() { return reinterpret_cast<cudaStream_t>(-1); }

#ifdef __CUDACC__

inline constexpr long kEachThreads = 256, kMostEachBlocks = 4096;

template <class Work>
__global__ void __launch_bounds__(kEachThreads) EachKernel(const Work work, long count) {
  for (long i = blockIdx.x * kEachThreads + threadIdx.x; i < count; i += gridDim.x * kEachThreads)
    work(i);
}

template <class Work>
cudaError_t ForEach(long count, const Work& work, cudaStream_t stream) {
  const long needed = (count + kEachThreads - 1) / kEachThreads,
             blocks = needed < kMostEachBlocks ? needed : kMostEachBlocks;
  if (stream == OnHost()) {
    for (long thread = blocks * kEachThreads - 1; thread >= 0; --thread) {  // A GPU keeps no order.
      for (long i = thread; i < count; i += blocks * kEachThreads) work(i);
    }
    return cudaSuccess;
  }
  if (blocks > 0) EachKernel<<<blocks, kEachThreads, 0, stream>>>(work, count);
  return cudaGetLastError();
}

#endif

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_CUDA_EACH_H_
