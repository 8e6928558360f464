#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/resize/resize.h"

namespace libreyolo::kernels {
namespace {

// Width and height, before and after.
std::array<int, 4> Sizes(Trial& trial) {
  constexpr std::array<int, 4> kExtremes[] = {{1, 1, 1, 1},     {1, 1, 33, 17},   {64, 48, 32, 24},
                                              {16, 16, 16, 16}, {3, 1500, 1, 40}, {1500, 3, 40, 1},
                                              {300, 200, 1, 1}, {8, 8, 16, 16}};
  if (trial.round() % 8 < 2) return kExtremes[trial.round() / 8 % std::size(kExtremes)];
  const auto side = [&] { return 1 + static_cast<int>(trial.random()() % 50); };
  return {side(), side(), side(), side()};
}

// The source ends with its last pixel, so that AddressSanitizer sees any read past it.
void Parity(Trial& trial, const KernelSlot<ResizeArgs>::Function& kernel) {
  std::mt19937& random = trial.random();
  const auto [width, height, new_width, new_height] = Sizes(trial);
  ResizeSource source = {.width = width, .height = height, .pixel_bytes = trial.Pick({1, 2, 3, 4})};
  for (int& channel : source.channels) channel = static_cast<int>(random() % source.pixel_bytes);
  const int padding = trial.Pick({0, 1, 2});
  source.row_bytes = width * source.pixel_bytes + padding;
  std::vector<uint8_t> pixels(source.row_bytes * height - padding);
  std::ranges::generate(pixels, [&] { return random() % 4 ? random() : 255; });
  source.data = pixels.data();

  const Tensor output = RandomTensor(random, {new_height, 3 * new_width + 5});
  const ResizeArgs args = {
      trial.round() % 2 ? ResizeFilter::kPillowBilinear : ResizeFilter::kOpenCvBilinear,
      source,
      {output.floats().data(), new_width, new_height, output.shape()[1], trial.Pick({1.f, 255.f})}};
  trial.Compare(
      absl::StrCat(width, "x", height, " to ", new_width, "x", new_height), 0, output,
      [&](ThreadPool& pool) { ReferenceResize(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<ResizeArgs>& ResizeSlot() {
  static auto* const slot = new KernelSlot<ResizeArgs>("resize", ReferenceResize, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
