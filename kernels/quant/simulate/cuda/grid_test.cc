// The GPU's code, compiled for the CPU and driven over its grid.
#include "kernels/cuda/each.h"
#include "kernels/gate/trial.h"
#include "kernels/quant/simulate/cuda/launch.h"
#include "kernels/quant/simulate/simulate.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

TEST(CudaSimulationOnTheHost, EqualsTheReference) {
  const auto kernel = [](const quant::Simulation& job, ThreadPool&) {
    float amax = 0;
    cuda::LaunchSimulation(job, &amax, cuda::OnHost());
  };
  EXPECT_EQ(FindFault(Trial::kGate,
                      [&](Trial& trial) { CompareSimulation(trial, AnyQuantizer(trial), kernel); }),
            "");
}

}  // namespace
}  // namespace libreyolo::kernels
