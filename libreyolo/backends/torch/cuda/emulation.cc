#include "libreyolo/backends/torch/cuda/emulation.h"

#include <ATen/ops/from_blob.h>

#include "kernels/cuda/each.h"
#include "libreyolo/backends/torch/cuda/executable.h"

namespace libreyolo::gpu {
namespace {

Emulation emulation;

class HostQueue : public Queue {
  void Run(absl::FunctionRef<void()> work) override { work(); }
  std::function<void()> Capture(std::function<void()> work) override {
    TORCH_CHECK_WITH(OutOfMemoryError, !std::exchange(emulation.out_of_memory, false), "as asked");
    ++emulation.captures;
    return work;
  }
};

// With ATen in the place of cuBLASLt.
void Fp8Product(const kernels::cuda::Fp8Gemm& job) {
  ++emulation.fp8_products;
  std::vector<unsigned char> codes(job.rows * job.depth);
  Launch(
      kernels::cuda::Fp8Cast{job.rows * job.depth, job.input, job.reciprocal_scale, codes.data()},
      kernels::cuda::OnHost());
  const auto floats = [&](const unsigned char* data, int64_t rows) {
    return at::from_blob(const_cast<unsigned char*>(data), {rows, job.depth}, at::kFloat8_e4m3fn)
        .to(at::kFloat);
  };
  const at::Tensor sums = floats(codes.data(), job.rows).mm(floats(job.weights, job.columns).t());
  Launch(kernels::cuda::Fp8Epilogue{job.rows, job.columns, sums.data_ptr<float>(), job.scales,
                                    job.bias, job.output},
         kernels::cuda::OnHost());
}

Accelerator OnHost() {
  const auto queue = [] { return std::make_unique<HostQueue>(); };
  const auto launch = [](const auto& job) { Launch(job, kernels::cuda::OnHost()); };
  if (!emulation.has_kernels) return {at::kCPU, queue};
  return {at::kCPU, queue, launch, launch, launch, launch, launch, Fp8Product};
}

}  // namespace

Emulation& EmulateGpu() {
  RegisterAccelerators(
      [] { return Accelerators{.gpus = {{"The host, as a stand-in for a GPU"}}}; });
  RegisterBackend("cuda",
                  [](NetworkSource source) { return MakeExecutable(std::move(source), OnHost); });
  return emulation = {};
}

}  // namespace libreyolo::gpu
