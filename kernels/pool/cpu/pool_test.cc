#include "kernels/pool/cpu/pool.h"

#include "kernels/common/test_data.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

TEST(ReferencePool, PaddingIsIgnoredByAMaximumAndCountedByAnAverage) {
  float image[] = {-1, -2, -3, -12}, got = 0;
  ThreadPool pool(1);
  PoolArgs args = {Pooling::kMax, 3, 2, 1, {image, 1, 2, 2, 1, 1, 4}, {&got, 1, 1, 1, 1, 1, 1}};
  ReferencePool(args, pool);
  EXPECT_EQ(got, -1);
  args.kind = Pooling::kAverage;
  ReferencePool(args, pool);
  EXPECT_EQ(got, -2);
}

TEST(SeparablePool, MatchesTheReference) {
  std::mt19937 random(1);
  ThreadPool pool(2);
  for (PoolArgs args : std::vector<PoolArgs>{{Pooling::kAverage, 2, 1, 0},
                                             {Pooling::kAverage, 3, 2, 1},
                                             {Pooling::kMax, 3, 2, 1},
                                             {Pooling::kMax, 5, 1, 2},
                                             {Pooling::kMax, 13, 1, 6}}) {
    for (const int channels : {1, 7, 8, 16, 17, 40}) {
      const int height = 2 + random() % 9, width = 2 + random() % 20, gap = random() % 2;
      const auto out = [&](int side) {
        return (side + 2 * args.padding - args.window) / args.stride + 1;
      };
      const RandomMap input(random, 2, height, width, channels, gap);
      const RandomMap before(random, 2, out(height), out(width), channels, 3),
          want = before.Clone();
      args.input = input.map;
      args.output = want.map;
      ReferencePool(args, pool);
      ForEachInstructionSet([&](std::string_view target) {
        const RandomMap got = before.Clone();
        args.output = got.map;
        SeparablePool(args, pool);
        // An average reorders its sum.
        EXPECT_LE(LargestError(got.memory, want.memory), args.kind == Pooling::kMax ? 0 : 2e-7)
            << target << ", window " << args.window << ", " << channels << " channels";
      });
    }
  }
}

}  // namespace
}  // namespace libreyolo::kernels
