// Which code really runs under LIBREYOLO_MAX_ISA=avx2, which the test's rule sets.
#include <random>
#include <vector>

#include "hwy/targets.h"
#include "kernels/builtin.h"
#include "kernels/common/cpu_features.h"
#include "kernels/common/test_data.h"
#include "kernels/conv/conv.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

#define SKIP_WITHOUT_AVX512() \
  if (!__builtin_cpu_supports("avx512vl")) GTEST_SKIP() << "this CPU has no AVX-512"

std::vector<float> Convolve(bool allow_bf16) {
  std::mt19937 random(1);
  const ConvLayer layer = {.weights = RandomTensor(random, {32, 64, 1, 1}),
                           .bias = RandomTensor(random, {32}),
                           .allow_bf16 = allow_bf16};
  const RandomMap input(random, 1, 4, 4, 64), output(random, 1, 4, 4, 32);
  ThreadPool pool(1);
  ConvSlot().Resolve(layer)->run(layer)->Run({{input.map}, output.map}, pool);
  return {output.memory.floats().begin(), output.memory.floats().end()};
}

TEST(MaxIsa, HoldsTheDispatchToAvx2EvenAfterTheApplicationAsksHighway) {
  SKIP_WITHOUT_AVX512();
  EXPECT_EQ(InstructionSetName(), "AVX2");
  RegisterBuiltinKernels();
  hwy::SupportedTargets();
  EXPECT_EQ(DispatchedTarget(), HWY_AVX2);
  EXPECT_EQ(ActiveCpuFeatures(), HWY_AVX2);
  EXPECT_FALSE(MultipliesBf16());
  EXPECT_EQ(Convolve(/*allow_bf16=*/true), Convolve(/*allow_bf16=*/false));
}

TEST(MaxIsa, TheReportShowsADispatchThatEscapedTheLimit) {
  SKIP_WITHOUT_AVX512();
  RegisterBuiltinKernels();
  hwy::GetChosenTarget().Update(HWY_AVX3);
  EXPECT_EQ(InstructionSetName(), "AVX3");
  hwy::GetChosenTarget().DeInit();
  EXPECT_EQ(InstructionSetName(), "AVX2");
}

}  // namespace
}  // namespace libreyolo::kernels
