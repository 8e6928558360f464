#include <algorithm>

#include "kernels/resize/resize.h"
#include "kernels/resize/taps.h"

namespace libreyolo::kernels {
namespace {

// The sum of `term(input, weight)` over the taps of one output.
template <class Term>
int SumTaps(const Taps& taps, int output, int inputs, Term term) {
  int sum = 0;
  for (int tap = 0; tap < taps.count; ++tap) {
    sum += term(std::clamp(taps.first[output] + tap, 0, inputs - 1), taps.WeightsOf(output)[tap]);
  }
  return sum;
}

int RoundPillow(int sum) {
  return std::min((sum + (1 << (kPillowWeightBits - 1))) >> kPillowWeightBits, 255);
}

int ResizedValue(ResizeFilter filter, const ResizePlan& plan, const ResizeSource& source, int y,
                 int x, int byte) {
  const auto at = [&](int row, int column) {
    return source.data[row * source.row_bytes + column * source.pixel_bytes + byte];
  };
  const auto across = [&](int row) {
    return SumTaps(plan.horizontal, x, source.width,
                   [&](int column, int weight) { return at(row, column) * weight; });
  };
  const auto down = [&](int column) {
    return SumTaps(plan.vertical, y, source.height,
                   [&](int row, int weight) { return at(row, column) * weight; });
  };
  if (filter == ResizeFilter::kOpenCvBilinear) {
    const int quarters = SumTaps(plan.vertical, y, source.height, [&](int row, int weight) {
      return (across(row) >> kOpenCvDroppedBits) * weight >> 16;
    });
    return (quarters + 2) >> 2;
  }
  if (plan.vertical_first) {
    return RoundPillow(SumTaps(plan.horizontal, x, source.width, [&](int column, int weight) {
      return RoundPillow(down(column)) * weight;
    }));
  }
  return RoundPillow(SumTaps(plan.vertical, y, source.height, [&](int row, int weight) {
    return RoundPillow(across(row)) * weight;
  }));
}

}  // namespace

void ReferenceResize(const ResizeArgs& args, ThreadPool&) {
  const auto& [filter, source, target] = args;
  ResizePlan plan;
  PlanResize(filter, source, target, plan);
  for (int y = 0; y < target.height; ++y) {
    float* out = target.data + y * target.row_floats;
    for (int x = 0; x < target.width; ++x) {
      for (const int byte : source.channels) {
        *out++ =
            static_cast<float>(ResizedValue(filter, plan, source, y, x, byte)) / target.divisor;
      }
    }
  }
}

}  // namespace libreyolo::kernels
