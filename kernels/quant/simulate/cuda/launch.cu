#include "kernels/cuda/each.h"
#include "kernels/quant/simulate/cuda/launch.h"

namespace libreyolo::kernels::cuda {
namespace {

struct FindAmax {
  quant::Simulation job;
  float* amax;

  LY_HOST_DEVICE void operator()(long row) const {
    const float largest = quant::Amax(job.input + row * job.input_stride, job.columns);
#ifdef __CUDA_ARCH__
    atomicMax(reinterpret_cast<int*>(amax),
              __float_as_int(largest));  // Magnitudes order as their bits do.
#else
    *amax = fmaxf(*amax, largest);
#endif
  }
};

struct RoundBlock {
  quant::Simulation job;
  const float* amax;

  LY_HOST_DEVICE void operator()(long block) const {
    quant::Simulation known = job;
    if (amax) known.quantizer.tensor_amax = *amax;
    SimulateBlock(known, block);
  }
};

}  // namespace

cudaError_t LaunchSimulation(quant::Simulation job, float* amax, cudaStream_t stream) {
  if (job.quantizer.scale != 0 && !job.scales) job.quantizer.block = 1;  // A thread for each value.
  const bool dynamic = job.quantizer.code == quant::Code::kNvfp4 && job.quantizer.tensor_amax < 0;
  const cudaError_t error = dynamic ? ForEach(job.rows, FindAmax{job, amax}, stream) : cudaSuccess;
  return error == cudaSuccess
             ? ForEach(job.rows * job.blocks(), RoundBlock{job, dynamic ? amax : nullptr}, stream)
             : error;
}

}  // namespace libreyolo::kernels::cuda
