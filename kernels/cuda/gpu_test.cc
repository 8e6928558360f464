#include "kernels/cuda/each.h"
#include "kernels/cuda/pipeline_slots.h"
#include "kernels/gate/trial.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

TEST(CudaKernels, MatchTheirReferencesOnAGpu) {
  if (!HasGpu()) GTEST_SKIP() << "there is no GPU";
  for (const auto& [slot, fault] : TryCudaKernels(96)) EXPECT_EQ(fault, "") << slot;
}

TEST(CudaKernels, AreQuietlyUnavailableWithoutAGpu) {
  if (HasGpu()) GTEST_SKIP() << "there is a GPU";
  const CapturedWarnings warnings;
  RegisterCudaKernels();
  EXPECT_EQ(Active().size(), 13u);
  for (const auto& [slot, active] : Active()) EXPECT_EQ(active, "unavailable") << slot;
  EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
}

// A probe that is itself wrong would switch a good kernel off on every GPU.
template <class Job>
void ExpectProbeTellsRightFromIdle() {
  const auto fault = [](bool works) {
    const auto run = [works](const Job& job, cudaStream_t) {
      return ToStatus(works ? Launch(job, cuda::OnHost()) : cudaSuccess);
    };
    return FindFault(Trial::kProbe,
                     [&](Trial& trial) { PipelineSlot<Job>().TryOneCase({.run = run}, trial); });
  };
  EXPECT_EQ(fault(true), "");
  EXPECT_NE(fault(false), "");
}

TEST(CudaProbes, PassTheHostsCodeAndFailAnIdleKernel) {
  if (HasGpu()) GTEST_SKIP() << "there is a GPU";
  ExpectProbeTellsRightFromIdle<cuda::Resize>();
  ExpectProbeTellsRightFromIdle<cuda::Epilogue>();
  ExpectProbeTellsRightFromIdle<cuda::NarrowDeform>();
  ExpectProbeTellsRightFromIdle<cuda::Propose>();
  ExpectProbeTellsRightFromIdle<cuda::Suppress>();
}

}  // namespace
}  // namespace libreyolo::kernels
