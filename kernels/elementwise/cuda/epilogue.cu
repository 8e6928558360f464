#include "kernels/elementwise/cuda/epilogue.h"

#include "kernels/cuda/each.h"
#include "quant/host_device.h"

namespace libreyolo::kernels::cuda {
namespace {

LY_HOST_DEVICE float Activated(Activation activation, float x) {
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kRelu) return x < 0 ? 0 : x;
  if (activation == Activation::kGelu) return x * erfcf(x * -0.70710678f) / 2;
  return (activation == Activation::kSilu ? x : 1) / (1 + expf(-x));
}

struct OneValue {
  Epilogue job;

  LY_HOST_DEVICE void operator()(long i) const {
    const long row = i / job.channels, channel = i - row * job.channels;
    float value = Load(job.values, job.type, i) + (job.bias ? job.bias[channel] : 0);
    value = Activated(job.activation, value) * job.scale + job.shift;
    if (job.residual) value += Load(job.residual, job.type, row * job.residual_stride + channel);
    Store(value, job.values, job.type, i);
  }
};

}  // namespace

cudaError_t Launch(const Epilogue& job, cudaStream_t stream) {
  return ForEach(job.rows * job.channels, OneValue{job}, stream);
}

}  // namespace libreyolo::kernels::cuda
