#include "kernels/deform/cuda/deform.h"

#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

class CudaDeform : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { RegisterCudaDeform(); }

  CudaDeform() { cudaGetDeviceCount(&gpus_); }

  void ExpectActive(std::string_view name) {
    const CapturedWarnings warnings;
    EXPECT_EQ(CudaDeformSlot().Active(), name);
    EXPECT_EQ(CudaDeformBackwardSlot().Active(), name);
    EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
  }

  int gpus_ = 0;
};

TEST_F(CudaDeform, PassesItsProbeOnAGpu) {
  if (gpus_ == 0) GTEST_SKIP() << "there is no GPU";
  ExpectActive("cuda");
}

TEST_F(CudaDeform, IsQuietlyUnavailableWithoutAGpu) {
  if (gpus_ > 0) GTEST_SKIP() << "there is a GPU";
  ExpectActive("unavailable");
}

}  // namespace
}  // namespace libreyolo::kernels
