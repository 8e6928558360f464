#include "kernels/deform/cuda/deform.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/deform/cuda/launch.h"
#include "kernels/deform/cuda/problem.h"
#include "kernels/deform/parity.h"
#include "libreyolo/base/status.h"

namespace libreyolo::kernels {
namespace {

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

// The registry reports what a probe throws.
void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

// Mirrors a probe's small host arrays in GPU memory.
class Mirror {
 public:
  // Points `data` at a copy on the GPU.
  template <class T>
  void Upload(T*& data, int64_t count) {
    if (count <= 0) return;
    void* device = nullptr;
    const size_t bytes = count * sizeof(T);
    Require(ToStatus(cudaMalloc(&device, bytes)));
    arrays_.push_back({{device, cudaFree}, const_cast<float*>(data), bytes});
    Require(ToStatus(cudaMemcpy(device, data, bytes, cudaMemcpyHostToDevice)));
    data = static_cast<T*>(device);
  }

  void Upload(DeformArgs& args) {
    const DeformShape& shape = args.shape;
    const int64_t samples = Rows(shape) * shape.points();
    if (samples == 0) return;
    Upload(args.value.data, args.value.At(shape.batch - 1, shape.tokens - 1, shape.heads - 1) +
                                shape.depth - args.value.data);
    Upload(args.locations, 2 * samples);
    Upload(args.weights, samples);
    if (args.output) Upload(args.output, Rows(shape) * shape.depth);
  }

  void Upload(DeformBackwardArgs& args) {
    const DeformShape& shape = args.forward.shape;
    Upload(args.forward);
    Upload(args.output_gradient, Rows(shape) * shape.depth);
    Upload(args.value_gradient, int64_t{shape.batch} * shape.tokens * shape.heads * shape.depth);
    Upload(args.location_gradient, 2 * Rows(shape) * shape.points());
    Upload(args.weight_gradient, Rows(shape) * shape.points());
  }

  // Waits for the default stream.
  void Download() {
    for (const auto& [device, host, bytes] : arrays_) {
      Require(ToStatus(cudaMemcpy(host, device.get(), bytes, cudaMemcpyDeviceToHost)));
    }
  }

 private:
  struct Array {
    std::unique_ptr<void, cudaError_t (*)(void*)> device;
    float* host;
    size_t bytes;
  };

  static int64_t Rows(const DeformShape& s) { return int64_t{s.batch} * s.queries * s.heads; }

  std::vector<Array> arrays_;
};

template <class Args, auto kHostParity>
void Parity(Trial& trial, const typename CudaSlot<Args>::Function& kernel) {
  kHostParity(trial, [&](Args args, ThreadPool&) {
    Mirror mirror;
    mirror.Upload(args);
    Require(kernel(args, nullptr));
    mirror.Download();
  });
}

template <class Pass, class Args>
absl::Status Run(const Args& args, cudaStream_t stream) {
  LY_ASSIGN_OR_RETURN(const cuda::DeformProblem problem, cuda::MakeProblem({args}));
  return ToStatus(cuda::Launch(Pass(), problem, stream));
}

bool HasGpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

}  // namespace

CudaSlot<DeformArgs>& CudaDeformSlot() {
  static auto* const slot =
      new CudaSlot<DeformArgs>("ms_deform_attn_cuda", nullptr, Parity<DeformArgs, DeformParity>);
  return *slot;
}

CudaSlot<DeformBackwardArgs>& CudaDeformBackwardSlot() {
  static auto* const slot = new CudaSlot<DeformBackwardArgs>(
      "ms_deform_attn_backward_cuda", nullptr, Parity<DeformBackwardArgs, DeformBackwardParity>);
  return *slot;
}

void RegisterCudaDeform() {
  CudaDeformSlot().Register({"cuda", Run<cuda::ForwardPass, DeformArgs>, HasGpu}, Origin::kBuiltin);
  CudaDeformBackwardSlot().Register({"cuda", Run<cuda::BackwardPass, DeformBackwardArgs>, HasGpu},
                                    Origin::kBuiltin);
}

}  // namespace libreyolo::kernels
