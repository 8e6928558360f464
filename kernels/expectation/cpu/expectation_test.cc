#include "kernels/expectation/cpu/expectation.h"

#include <cmath>

#include "kernels/common/test_data.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

TEST(ReferenceExpectation, WeighsEachBinByItsProbability) {
  float logits[] = {0, 0, std::log(2.0f)}, got = 0;
  ThreadPool pool(1);
  ReferenceExpectation({{logits, 1, 1, 1, 3, 3, 3}, {&got, 1, 1, 1, 1, 1, 1}}, pool);
  EXPECT_FLOAT_EQ(got, 0.25 * 1 + 0.5 * 2);
}

TEST(VectorExpectation, MatchesTheReferenceAndKeepsNan) {
  std::mt19937 random(1);
  ThreadPool pool(2);
  for (const int bins : {1, 5, 16, 33}) {
    for (const float bound : {1.0f, 10.0f, 1000.0f}) {
      const int width = 1 + random() % 40, channels = 1 + random() % 20;
      const RandomMap logits(random, 2, 3, width, channels * bins, 2, bound);
      const RandomMap before(random, 2, 3, width, channels, 3), want = before.Clone();
      logits.map.data[0] = NAN;
      ReferenceExpectation({logits.map, want.map}, pool);
      ForEachInstructionSet([&](std::string_view target) {
        const RandomMap got = before.Clone();
        VectorExpectation({logits.map, got.map}, pool);
        // The exponential is approximate.
        EXPECT_LE(LargestError(got.memory, want.memory), 2e-6) << target << ", " << bins << " bins";
      });
    }
  }
}

}  // namespace
}  // namespace libreyolo::kernels
