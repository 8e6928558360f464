// Runs the GPU threads' code on the CPU, one thread after another. This is not a GPU run.
#include "kernels/deform/cuda/threads.h"

#include "kernels/deform/cuda/problem.h"
#include "kernels/deform/parity.h"
#include "kernels/gate/trial.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels::cuda {
namespace {

// Backwards, as a GPU keeps no order.
template <class Kernel>
void DriveGrid(const DeformProblem& problem, int max_blocks) {
  const int blocks = Blocks<Kernel>(problem, max_blocks);
  for (int block = blocks - 1; block >= 0; --block) {
    for (int thread = kBlockThreads - 1; thread >= 0; --thread) {
      RunThread<Kernel>(problem, blocks, block, thread);
    }
  }
}

// Every other case gets so few blocks that threads take several items.
template <class... Kernels>
std::string FaultOf(Pass<Kernels...>, auto parity) {
  return FindFault(Trial::kGate, [&](Trial& trial) {
    parity(trial, [&](const auto& args, ThreadPool&) {
      const DeformProblem problem = MakeProblem({args}).value();
      (DriveGrid<Kernels>(problem, trial.round() / 4 % 2 ? 2 : kMaxBlocks), ...);
    });
  });
}

TEST(CudaDeformOnTheHost, ForwardMatchesTheReference) {
  EXPECT_EQ(FaultOf(ForwardPass(), DeformParity), "");
}

TEST(CudaDeformOnTheHost, BackwardMatchesTheReference) {
  EXPECT_EQ(FaultOf(BackwardPass(), DeformBackwardParity), "");
}

TEST(CudaDeformOnTheHost, RefusesLevelsThatItCannotHoldOrThatDoNotAddUp) {
  DeformBackwardArgs args = {{{.tokens = 17, .levels = std::vector<DeformLevel>(17, {1, 1, 1})}}};
  EXPECT_THAT(MakeProblem(args), FailsWith("16 levels, not 17"));
  args.forward.shape.levels.pop_back();
  EXPECT_THAT(MakeProblem(args), FailsWith("16 pixels in all"));
}

}  // namespace
}  // namespace libreyolo::kernels::cuda
