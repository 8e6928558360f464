#include "kernels/deform/cuda/deform.h"
#include "kernels/quant/execute/cuda/execute.h"
#include "kernels/quant/simulate/cuda/simulate.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

class CudaKernels : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    RegisterCudaDeform();
    RegisterCudaSimulate();
    RegisterCudaExecute();
  }

  void ExpectActive(std::string_view name) {
    const CapturedWarnings warnings;
    EXPECT_EQ(Active().size(), 8u);
    for (const auto& [slot, active] : Active()) {
      EXPECT_EQ(active, !slot.starts_with("fp8_gemm") ? name
                        : HasFp8Gpu()                 ? "cublaslt"
                                                      : "unavailable")
          << slot;
    }
    EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
  }
};

TEST_F(CudaKernels, PassTheirProbesOnAGpu) {
  if (!HasGpu()) GTEST_SKIP() << "there is no GPU";
  ExpectActive("cuda");
}

TEST_F(CudaKernels, AreQuietlyUnavailableWithoutAGpu) {
  if (HasGpu()) GTEST_SKIP() << "there is a GPU";
  ExpectActive("unavailable");
}

}  // namespace
}  // namespace libreyolo::kernels
