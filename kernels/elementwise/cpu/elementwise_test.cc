#include "kernels/elementwise/cpu/elementwise.h"

#include <cmath>

#include "kernels/common/cpu_features.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

TEST(ReferenceElementwise, BroadcastsAndTransposes) {
  float a[] = {1, 2, 3, 4, 5, 6}, b[] = {10, 20}, got[6];
  ThreadPool pool(1);
  ReferenceElementwise({Function::kSubtract,
                        {a, Layout::RowMajor({2, 3})},
                        {b, Layout::RowMajor({2, 1})},
                        {got, {{2, 3}, {1, 2}}}},
                       pool);
  EXPECT_THAT(got, ::testing::ElementsAre(-9, -16, -8, -15, -7, -14));
}

TEST(VectorElementwise, ActivationsSaturateFarFromZero) {
  float x[] = {-1e30f, -200, 200, 1e30f}, got[4];
  const View in = {x, Layout::RowMajor({4})}, out = {got, in.layout};
  const auto zero = ::testing::FloatNear(0, 1e-4);
  ThreadPool pool(1);
  ForEachInstructionSet([&](std::string_view) {
    VectorElementwise({Function::kSigmoid, in, in, out}, pool);
    EXPECT_THAT(got, ::testing::ElementsAre(zero, zero, 1, 1));
    VectorElementwise({Function::kSilu, in, in, out}, pool);
    EXPECT_THAT(got, ::testing::ElementsAre(zero, zero, ::testing::FloatEq(200),
                                            ::testing::FloatEq(1e30f)));
    VectorElementwise({Function::kExp, in, in, out}, pool);
    EXPECT_THAT(got, ::testing::ElementsAre(zero, zero, INFINITY, INFINITY));
  });
}

}  // namespace
}  // namespace libreyolo::kernels
