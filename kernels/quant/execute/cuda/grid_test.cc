// The GPU's code, compiled for the CPU and driven over its grid.
#include "kernels/cuda/each.h"
#include "kernels/quant/execute/cuda/launch.h"
#include "kernels/quant/execute/cuda/parity.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels::cuda {
namespace {

template <class Job>
std::string FaultOf() {
  const std::function<void(Job)> kernel = [](Job job) { Launch(job, OnHost()); };
  return FindFault(Trial::kGate, [&](Trial& trial) { Compare(trial, kernel); });
}

TEST(CudaExecuteOnTheHost, EqualsTheReferences) {
  EXPECT_EQ(FaultOf<Unpacking>(), "");
  EXPECT_EQ(FaultOf<Fp8Cast>(), "");
  EXPECT_EQ(FaultOf<Fp8Epilogue>(), "");
}

}  // namespace
}  // namespace libreyolo::kernels::cuda
