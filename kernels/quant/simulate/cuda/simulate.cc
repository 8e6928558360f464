#include "kernels/quant/simulate/cuda/simulate.h"

#include "kernels/gate/trial.h"
#include "kernels/quant/simulate/cuda/launch.h"
#include "libreyolo/base/status.h"

namespace libreyolo::kernels {
namespace {

absl::Status Run(const quant::Simulation& job, cudaStream_t stream) {
  void* amax = nullptr;
  LY_RETURN_IF_ERROR(ToStatus(cudaMallocAsync(&amax, sizeof(float), stream)));
  absl::Status status = ToStatus(cudaMemsetAsync(amax, 0, sizeof(float), stream));
  status.Update(ToStatus(cuda::LaunchSimulation(job, static_cast<float*>(amax), stream)));
  status.Update(ToStatus(cudaFreeAsync(amax, stream)));
  return status;
}

void Parity(Trial& trial, const CudaSlot<quant::Simulation>::Function& kernel) {
  CompareSimulation(trial, AnyQuantizer(trial), [&](quant::Simulation job, ThreadPool&) {
    Mirror mirror;
    mirror.Upload(job.input, job.rows * job.input_stride);
    mirror.Upload(job.output, job.rows * job.output_stride);
    mirror.Upload(job.output_gradient, job.rows * job.output_stride);
    mirror.Upload(job.scales, job.rows * job.blocks());
    Require(kernel(job, nullptr));
    mirror.Download();
  });
}

}  // namespace

CudaSlot<quant::Simulation>& CudaSimulateSlot() {
  static auto* const slot = new CudaSlot<quant::Simulation>("fake_quant_cuda", nullptr, Parity);
  return *slot;
}

void RegisterCudaSimulate() {
  CudaSimulateSlot().Register({"cuda", Run, HasGpu}, Origin::kBuiltin);
}

}  // namespace libreyolo::kernels
