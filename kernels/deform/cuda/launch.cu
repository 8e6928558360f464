#include "kernels/deform/cuda/launch.h"

#include "kernels/cuda/each.h"

namespace libreyolo::kernels::cuda {
namespace {

// As a grid constant, the table of levels is indexed in place and not copied for each thread.
template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads)
    Grid(const __grid_constant__ DeformProblem problem) {
  RunThread<Kernel>(problem, gridDim.x, blockIdx.x, threadIdx.x);
}

template <class Kernel>
cudaError_t LaunchOne(const DeformProblem& problem, cudaStream_t stream) {
  const int blocks = Blocks<Kernel>(problem);
  if (blocks == 0) return cudaSuccess;
  Grid<Kernel><<<blocks, kBlockThreads, 0, stream>>>(problem);
  return cudaGetLastError();
}

template <class... Kernels>
cudaError_t LaunchAll(Pass<Kernels...>, const DeformProblem& problem, cudaStream_t stream) {
  cudaError_t error = cudaSuccess;
  ((error = error == cudaSuccess ? LaunchOne<Kernels>(problem, stream) : error), ...);
  return error;
}

struct NarrowSum {
  NarrowDeform job;

  LY_HOST_DEVICE void operator()(long item) const {
    const DeformProblem& p = job.problem;
    const long width = static_cast<long>(p.heads) * p.depth,
               first = p.Image(item / p.depth) * p.tokens * width + item % width;
    Store(SumSamples::Sum(
              p, item / p.depth,
              [&](int token) { return Load(job.value, job.type, first + token * width); }),
          job.output, job.type, item);
  }
};

}  // namespace

cudaError_t Launch(const NarrowDeform& job, cudaStream_t stream) {
  return ForEach(SumSamples::count(job.problem), NarrowSum{job}, stream);
}

cudaError_t Launch(ForwardPass pass, const DeformProblem& problem, cudaStream_t stream) {
  return LaunchAll(pass, problem, stream);
}

cudaError_t Launch(BackwardPass pass, const DeformProblem& problem, cudaStream_t stream) {
  return LaunchAll(pass, problem, stream);
}

}  // namespace libreyolo::kernels::cuda
