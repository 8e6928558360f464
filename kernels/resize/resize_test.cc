#include "kernels/resize/resize.h"

#include <algorithm>
#include <random>
#include <vector>

#include "hwy/targets.h"
#include "kernels/resize/reference.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

struct Sizes {
  int width, height, new_width, new_height;
};

// The source ends with its last pixel, so that AddressSanitizer sees any read past it, and the
// target has guard values after each row.
void ExpectParity(ResizeFilter filter, Sizes sizes, std::mt19937& random, ThreadPool& pool) {
  ResizeSource source = {.width = sizes.width, .height = sizes.height};
  source.pixel_bytes = 1 + static_cast<int>(random() % 4);
  for (int& channel : source.channels) channel = static_cast<int>(random() % source.pixel_bytes);
  const int padding = static_cast<int>(random() % 3);
  source.row_bytes = source.width * source.pixel_bytes + padding;
  std::vector<uint8_t> pixels(source.row_bytes * source.height - padding);
  std::ranges::generate(pixels, [&] { return random() % 4 ? random() : 255; });
  source.data = pixels.data();

  ResizeTarget target = {.width = sizes.new_width,
                         .height = sizes.new_height,
                         .row_floats = 3 * sizes.new_width + 5,
                         .divisor = random() % 2 ? 255.f : 1.f};
  std::vector<float> want(target.row_floats * target.height, -1);
  target.data = want.data();
  ResizeReference(filter, source, target);
  for (const int64_t instruction_set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    std::vector<float> got(want.size(), -1);
    target.data = got.data();
    Resize(filter, source, target, pool);
    EXPECT_TRUE(got == want) << hwy::TargetName(instruction_set) << ": " << sizes.width << "x"
                             << sizes.height << " to " << sizes.new_width << "x"
                             << sizes.new_height;
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Resize, EqualsTheReferenceOnEveryInstructionSet) {
  constexpr int kSeed = 7;
  SCOPED_TRACE(::testing::Message() << "seed " << kSeed);
  std::mt19937 random(kSeed);
  std::vector<Sizes> cases = {{1, 1, 1, 1},     {1, 1, 33, 17},   {64, 48, 32, 24},
                              {16, 16, 16, 16}, {3, 1500, 1, 40}, {1500, 3, 40, 1},
                              {300, 200, 1, 1}, {8, 8, 16, 16}};
  const auto side = [&] { return 1 + static_cast<int>(random() % 50); };
  while (cases.size() < 150) cases.push_back({side(), side(), side(), side()});
  ThreadPool pool(3);
  for (const Sizes& sizes : cases) {
    ExpectParity(ResizeFilter::kPillowBilinear, sizes, random, pool);
    ExpectParity(ResizeFilter::kOpenCvBilinear, sizes, random, pool);
  }
}

}  // namespace
}  // namespace libreyolo::kernels
