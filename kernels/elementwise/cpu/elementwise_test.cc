#include "kernels/elementwise/cpu/elementwise.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/test_data.h"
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

// Some order of the axes, with a gap after one of them.
Layout RandomLayout(std::mt19937& random, const Shape& shape) {
  std::vector<int> order = {0, 1, 2};
  if (random() % 2) std::ranges::shuffle(order, random);
  Shape padded = shape;
  padded[random() % 3] += random() % 2;
  return {shape, Layout::Dense(padded, order).strides};
}

TEST(VectorElementwise, MatchesTheReferenceOnAnyLayout) {
  std::mt19937 random(1);
  ThreadPool pool(2);
  const int64_t kSides[] = {1, 2, 7, 8, 17, 300};
  for (int round = 0; round < 200; ++round) {
    const auto function = static_cast<Function>(round % 10);
    const Shape shape = {kSides[random() % 3], kSides[random() % 5], kSides[random() % 6]};
    Shape narrow = shape;
    if (random() % 2) narrow[random() % 3] = 1;
    const Shape room = {2 * ElementCount(shape)};
    const Tensor a = RandomTensor(random, room, round % 3 ? 5 : 79), b = RandomTensor(random, room);
    const Tensor before = RandomTensor(random, room);
    a.floats()[0] = NAN;
    const View left = {a.floats().data(), RandomLayout(random, shape)};
    const View right = {b.floats().data(), RandomLayout(random, narrow)};
    const Layout out = RandomLayout(random, shape);
    const auto run = [&](auto kernel) {
      const Tensor result = Tensor::FromFloats(room, before.floats());
      kernel(
          {function, left, function < Function::kAdd ? left : right, {result.floats().data(), out}},
          pool);
      return result;
    };
    const Tensor want = run(ReferenceElementwise);
    const bool exponential =
        function == Function::kExp || function == Function::kSigmoid || function == Function::kSilu;
    ForEachInstructionSet([&](std::string_view target) {
      // Without fused multiply-add, the exponent of e^79 is itself rounded by 4e-6.
      EXPECT_LE(LargestError(run(VectorElementwise), want), !exponential ? 0
                                                            : round % 3  ? 1e-6
                                                                         : 6e-6)
          << target << ", round " << round;
    });
  }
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
