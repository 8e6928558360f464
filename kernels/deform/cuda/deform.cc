#include "kernels/deform/cuda/deform.h"

#include "kernels/deform/cuda/launch.h"
#include "kernels/deform/cuda/problem.h"
#include "kernels/deform/parity.h"
#include "libreyolo/base/status.h"

namespace libreyolo::kernels {
namespace {

class DeformMirror : public Mirror {
 public:
  using Mirror::Upload;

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

 private:
  static int64_t Rows(const DeformShape& s) { return int64_t{s.batch} * s.queries * s.heads; }
};

template <class Args, auto kHostParity>
void Parity(Trial& trial, const typename CudaSlot<Args>::Function& kernel) {
  kHostParity(trial, [&](Args args, ThreadPool&) {
    DeformMirror mirror;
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
