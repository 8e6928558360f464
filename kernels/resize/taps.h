// The fixed-point weights of each resize filter, shared by the reference and the fast kernel.
#ifndef KERNELS_RESIZE_TAPS_H_
#define KERNELS_RESIZE_TAPS_H_

#include <cstdint>
#include <vector>

#include "kernels/resize/fixed_point.h"
#include "kernels/resize/resize.h"

namespace libreyolo::kernels {

// Along one axis, output `i` is a weighted sum of `count` inputs from `first[i]` on. An input past
// either edge stands for the one at that edge.
struct Taps {
  int count = 0;
  std::vector<int> first;        // Never decreases.
  std::vector<int32_t> weights;  // [output][count]

  const int32_t* WeightsOf(int output) const { return &weights[int64_t{output} * count]; }
};

struct ResizePlan {
  Taps horizontal;  // Starts inside the image, and gives no weight to what is past its edge.
  Taps vertical;
  bool vertical_first = false;  // Each pass rounds, so their order shows.
};

// Reuses the memory of `plan`.
void PlanResize(ResizeFilter filter, const ResizeSource& source, const ResizeTarget& target,
                ResizePlan& plan);

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESIZE_TAPS_H_
