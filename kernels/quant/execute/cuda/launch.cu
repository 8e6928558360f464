#include <cuda_fp16.h>

#include "kernels/cuda/each.h"
#include "kernels/quant/execute/cuda/launch.h"

namespace libreyolo::kernels::cuda {
namespace {

LY_HOST_DEVICE void Compute(const Unpacking& job, long i) {
  const quant::Quantizer& q = job.quantizer;
  const long blocks = (job.columns + q.block - 1) / q.block,
             padded = i / job.columns * blocks * q.block + i % job.columns;
  const int code = job.codes[padded * q.bits / 8] >> padded * q.bits % 8 & ((1 << q.bits) - 1);
  job.output[i] = NarrowLevel(q, code) * job.factors[padded / q.block];
}

LY_HOST_DEVICE void Compute(const Fp8Cast& job, long i) {
  __half_raw bits;
  bits.x = job.input[i];
  job.output[i] = quant::E4M3Bits(quant::RoundToE4M3(__half2float(bits) * job.reciprocal_scale));
}

LY_HOST_DEVICE void Compute(const Fp8Epilogue& job, long i) {
  const long column = i % job.columns;
  job.output[i] =
      __half_raw(__float2half_rn(job.input[i] * job.scales[job.tensorwise ? 0 : column] +
                                 (job.bias ? job.bias[column] : 0)))
          .x;
}

template <class Job>
struct Element {
  Job job;

  LY_HOST_DEVICE void operator()(long i) const { Compute(job, i); }
};

}  // namespace

cudaError_t Launch(const Unpacking& job, cudaStream_t stream) {
  return ForEach(job.rows * job.columns, Element<Unpacking>{job}, stream);
}
cudaError_t Launch(const Fp8Cast& job, cudaStream_t stream) {
  return ForEach(job.count, Element<Fp8Cast>{job}, stream);
}
cudaError_t Launch(const Fp8Epilogue& job, cudaStream_t stream) {
  return ForEach(job.rows * job.columns, Element<Fp8Epilogue>{job}, stream);
}

}  // namespace libreyolo::kernels::cuda
