#include "kernels/quant/execute/cuda/execute.h"

#include <cublasLt.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/shared_library.h"
#include "libreyolo/base/status.h"

namespace libreyolo::kernels {
namespace {

using cuda::Fp8Cast;
using cuda::Fp8Epilogue;
using cuda::Fp8Gemm;
using cuda::Unpacking;

// Loaded by name, which gives the copy that LibTorch has loaded already. The toolkit's may be of
// another version than LibTorch's cuBLAS, and the two then fail together.
struct CublasLt {
  static const CublasLt& Get() {
    static const auto* const functions = new CublasLt;
    return *functions;
  }

  SharedLibrary library{absl::StrCat("libcublasLt.so.", CUBLAS_VER_MAJOR).c_str()};
  LY_LIBRARY_FUNCTION(library, cublasLtCreate);
  LY_LIBRARY_FUNCTION(library, cublasLtGetStatusString);
  LY_LIBRARY_FUNCTION(library, cublasLtMatmul);
  LY_LIBRARY_FUNCTION(library, cublasLtMatmulDescInit_internal);
  LY_LIBRARY_FUNCTION(library, cublasLtMatmulDescSetAttribute);
  LY_LIBRARY_FUNCTION(library, cublasLtMatrixLayoutInit_internal);
};

// What NVIDIA recommends for Hopper. Without a workspace, many fp8 shapes have no algorithm.
constexpr size_t kWorkspaceBytes = 32 << 20;

bool CanMultiplyFp8() { return HasFp8Gpu() && CublasLt::Get().library.status().ok(); }

absl::Status Checked(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS
             ? absl::OkStatus()
             : absl::InternalError(
                   absl::StrCat("cuBLASLt: ", CublasLt::Get().cublasLtGetStatusString(status)));
}

template <class Job>
absl::Status Run(const Job& job, cudaStream_t stream) {
  return ToStatus(cuda::Launch(job, stream));
}

// In cuBLAS's column-major terms, sums = weights' * codes, the one order that fp8 allows.
absl::Status Multiply(const Fp8Gemm& job, const unsigned char* codes, float* sums, void* workspace,
                      cudaStream_t stream) {
  const CublasLt& lt = CublasLt::Get();
  thread_local cublasLtHandle_t handle = nullptr;
  if (!handle) LY_RETURN_IF_ERROR(Checked(lt.cublasLtCreate(&handle)));
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatrixLayoutOpaque_t left, right, out;
  const cublasOperation_t transpose = CUBLAS_OP_T;
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, cudaDataType type, long rows,
                            long columns) {
    return Checked(
        lt.cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, type, rows, columns, rows));
  };
  LY_RETURN_IF_ERROR(Checked(lt.cublasLtMatmulDescInit_internal(&product, sizeof product,
                                                                CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  LY_RETURN_IF_ERROR(Checked(lt.cublasLtMatmulDescSetAttribute(
      &product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose)));
  LY_RETURN_IF_ERROR(describe(left, CUDA_R_8F_E4M3, job.depth, job.columns));
  LY_RETURN_IF_ERROR(describe(right, CUDA_R_8F_E4M3, job.depth, job.rows));
  LY_RETURN_IF_ERROR(describe(out, CUDA_R_32F, job.columns, job.rows));
  const float one = 1, zero = 0;
  return Checked(lt.cublasLtMatmul(handle, &product, &one, job.weights, &left, codes, &right, &zero,
                                   sums, &out, sums, &out, nullptr, workspace, kWorkspaceBytes,
                                   stream));
}

absl::Status RunGemm(const Fp8Gemm& job, cudaStream_t stream) {
  void *codes = nullptr, *sums = nullptr, *workspace = nullptr;
  const absl::Cleanup release = [&] {
    for (void* memory : {codes, sums, workspace}) {
      if (memory) cudaFreeAsync(memory, stream);
    }
  };
  LY_RETURN_IF_ERROR(ToStatus(cudaMallocAsync(&codes, job.rows * job.depth, stream)));
  LY_RETURN_IF_ERROR(
      ToStatus(cudaMallocAsync(&sums, sizeof(float) * job.rows * job.columns, stream)));
  LY_RETURN_IF_ERROR(ToStatus(cudaMallocAsync(&workspace, kWorkspaceBytes, stream)));
  LY_RETURN_IF_ERROR(Run(Fp8Cast{job.rows * job.depth, job.input, job.reciprocal_scale,
                                 static_cast<unsigned char*>(codes)},
                         stream));
  LY_RETURN_IF_ERROR(Multiply(job, static_cast<unsigned char*>(codes), static_cast<float*>(sums),
                              workspace, stream));
  return Run(Fp8Epilogue{job.rows, job.columns, static_cast<float*>(sums), job.scales, job.bias,
                         job.output, job.tensorwise},
             stream);
}

void Upload(Mirror& mirror, Unpacking& job) {
  const long blocks = job.rows * ((job.columns + job.quantizer.block - 1) / job.quantizer.block);
  mirror.Upload(job.codes, blocks * job.quantizer.block * job.quantizer.bits / 8);
  mirror.Upload(job.factors, blocks);
  mirror.Upload(job.output, job.rows * job.columns);
}

void Upload(Mirror& mirror, Fp8Cast& job) {
  mirror.Upload(job.input, job.count);
  mirror.Upload(job.output, job.count);
}

template <class Job>
void Upload(Mirror& mirror, Job& job) {
  if constexpr (std::is_same_v<Job, Fp8Gemm>) {
    mirror.Upload(job.input, job.rows * job.depth);
    mirror.Upload(job.weights, job.columns * job.depth);
  } else {
    mirror.Upload(job.input, job.rows * job.columns);
  }
  mirror.Upload(job.scales, job.columns);
  mirror.Upload(job.bias, job.columns);
  mirror.Upload(job.output, job.rows * job.columns);
}

template <class Job, bool... kTensorwise>
CudaSlot<Job>& SlotFor(const char* name) {
  static auto* const slot = new CudaSlot<Job>(
      name, nullptr, [](Trial& trial, const typename CudaSlot<Job>::Function& kernel) {
        const std::function<void(Job)> on_gpu = [&](Job job) {
          Mirror mirror;
          Upload(mirror, job);
          Require(kernel(job, nullptr));
          mirror.Download();
        };
        cuda::Compare(trial, on_gpu, kTensorwise...);
      });
  return *slot;
}

}  // namespace

CudaSlot<Unpacking>& CudaUnpackSlot() { return SlotFor<Unpacking>("unpack_cuda"); }
CudaSlot<Fp8Cast>& Fp8CastSlot() { return SlotFor<Fp8Cast>("fp8_cast_static"); }
CudaSlot<Fp8Epilogue>& Fp8EpilogueSlot() { return SlotFor<Fp8Epilogue>("fp8_perchannel_epilogue"); }
CudaSlot<Fp8Gemm>& Fp8GemmSlot() { return SlotFor<Fp8Gemm, false>("fp8_gemm"); }
CudaSlot<Fp8Gemm>& Fp8GemmTensorwiseSlot() { return SlotFor<Fp8Gemm, true>("fp8_gemm_tensorwise"); }

void RegisterCudaExecute() {
  CudaUnpackSlot().Register({"cuda", Run<Unpacking>, HasGpu}, Origin::kBuiltin);
  Fp8CastSlot().Register({"cuda", Run<Fp8Cast>, HasGpu}, Origin::kBuiltin);
  Fp8EpilogueSlot().Register({"cuda", Run<Fp8Epilogue>, HasGpu}, Origin::kBuiltin);
  const auto aligned = [](const Fp8Gemm& job) {
    return job.depth % 16 == 0 && job.columns % 16 == 0;
  };
  for (auto* slot : {&Fp8GemmSlot(), &Fp8GemmTensorwiseSlot()})
    slot->Register({"cublaslt", RunGemm, CanMultiplyFp8, aligned}, Origin::kBuiltin);
}

}  // namespace libreyolo::kernels
