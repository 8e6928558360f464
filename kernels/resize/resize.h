// Bilinear resizing of 8-bit pixels into a network's float input, equal bit for bit to the library
// that the network was trained with.
#ifndef KERNELS_RESIZE_RESIZE_H_
#define KERNELS_RESIZE_RESIZE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

enum class ResizeFilter {
  kPillowBilinear,  // Widens as the image shrinks, which antialiases.
  kOpenCvBilinear,  // Always two pixels wide.
};

struct ResizeSource {
  const uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  ptrdiff_t row_bytes = 0;
  int pixel_bytes = 3;                      // 1 to 4.
  std::array<int, 3> channels = {0, 1, 2};  // The byte of a pixel that each output channel reads.
};

// Three floats a pixel: the resized 8-bit values, over `divisor`.
struct ResizeTarget {
  float* data = nullptr;
  int width = 0;
  int height = 0;
  ptrdiff_t row_floats = 0;
  float divisor = 1;
};

// A kernel touches nothing outside the rows of `source` and `target`.
struct ResizeArgs {
  ResizeFilter filter;
  ResizeSource source;
  ResizeTarget target;
};

// Defines the numbers, one value at a time.
void ReferenceResize(const ResizeArgs& args, ThreadPool& pool);

KernelSlot<ResizeArgs>& ResizeSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESIZE_RESIZE_H_
