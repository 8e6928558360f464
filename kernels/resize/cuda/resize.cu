#include "kernels/resize/cuda/resize.h"

#include "kernels/cuda/each.h"
#include "kernels/resize/fixed_point.h"
#include "quant/host_device.h"

namespace libreyolo::kernels::cuda {
namespace {

LY_HOST_DEVICE int Inside(int index, int count) {
  return index < 0 ? 0 : index < count ? index : count - 1;
}

template <class Term>
LY_HOST_DEVICE int SumTaps(const Resize::Taps& taps, int output, int inputs, Term term) {
  int sum = 0;
  for (int tap = 0; tap < taps.count; ++tap)
    sum += term(Inside(taps.first[output] + tap, inputs),
                taps.weights[static_cast<long>(output) * taps.count + tap]);
  return sum;
}

LY_HOST_DEVICE int RoundPillow(int sum) {
  return Inside((sum + (1 << (kPillowWeightBits - 1))) >> kPillowWeightBits, 256);
}

// Between the two inputs around an output's centre.
template <class At>
LY_HOST_DEVICE float Interpolate(int output, int inputs, int outputs, At at) {
  const double position = fmin(fmax((output + 0.5) * inputs / outputs - 0.5, 0.0), inputs - 1.0);
  const int first = static_cast<int>(position);
  const float before = at(first);
  return before + (at(Inside(first + 1, inputs)) - before) * static_cast<float>(position - first);
}

struct OneValue {
  Resize job;

  LY_HOST_DEVICE float Resized(int y, int x, int byte) const {
    const auto at = [&](int row, int column) {
      return job.pixels[(static_cast<long>(row) * job.width + column) * job.pixel_bytes + byte];
    };
    if (job.filter == Resize::Filter::kOpenCvOnFloats) {
      return Interpolate(y, job.height, job.inner_height,
                         [&](int row) {
                           return Interpolate(x, job.width, job.inner_width, [&](int column) {
                             return static_cast<float>(at(row, column));
                           });
                         }) *
             (1 / job.divisor);
    }
    const auto across = [&](int row) {
      return SumTaps(job.across, x, job.width,
                     [&](int column, int weight) { return at(row, column) * weight; });
    };
    const auto down = [&](int column) {
      return SumTaps(job.down, y, job.height,
                     [&](int row, int weight) { return at(row, column) * weight; });
    };
    int value;
    if (job.filter == Resize::Filter::kOpenCv) {
      value = (SumTaps(job.down, y, job.height,
                       [&](int row, int weight) {
                         return (across(row) >> kOpenCvDroppedBits) * weight >> 16;
                       }) +
               2) >>
              2;
    } else if (job.down_first) {
      value = RoundPillow(SumTaps(job.across, x, job.width, [&](int column, int weight) {
        return RoundPillow(down(column)) * weight;
      }));
    } else {
      value = RoundPillow(SumTaps(job.down, y, job.height, [&](int row, int weight) {
        return RoundPillow(across(row)) * weight;
      }));
    }
    return static_cast<float>(value) / job.divisor;
  }

  LY_HOST_DEVICE void operator()(long i) const {
    const int pixel = static_cast<int>(i / 3), c = static_cast<int>(i % 3),
              x = pixel % job.output_width - job.left, y = pixel / job.output_width - job.top;
    const bool inside = x >= 0 && x < job.inner_width && y >= 0 && y < job.inner_height;
    job.output[i] =
        ((inside ? Resized(y, x, job.channels[c]) : job.pad / job.divisor) - job.means[c]) /
        job.deviations[c];
  }
};

}  // namespace

cudaError_t Launch(const Resize& job, cudaStream_t stream) {
  return ForEach(3L * job.output_width * job.output_height, OneValue{job}, stream);
}

}  // namespace libreyolo::kernels::cuda
