#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/log/absl_check.h"
#include "kernels/deform/deform.h"

namespace libreyolo::kernels {
namespace {

// A pixel's part in a sample, and the slopes of that part along the location's x and y.
struct Tap {
  int64_t token;
  double share, x_slope, y_slope;
};

// Positions are rounded to T, as in every kernel, since a slope jumps from one pixel to the next.
template <class T>
std::vector<Tap> Taps(Sampling sampling, const DeformLevel& level, int64_t start,
                      const T* location) {
  const double width = level.width, height = level.height;
  const T across = location[0] * T(width), down = location[1] * T(height);
  const auto token = [&](double x, double y) {
    return start + static_cast<int64_t>(y * width + x);
  };
  if (sampling == Sampling::kDiscrete) {
    return {{token(std::clamp<double>(std::floor(across + T(0.5)), 0, width - 1),
                   std::clamp<double>(std::floor(down + T(0.5)), 0, height - 1)),
             1, 0, 0}};
  }
  const double x = across - T(0.5), y = down - T(0.5);
  std::vector<Tap> taps;
  for (const int below : {0, 1}) {
    for (const int right : {0, 1}) {
      const double column = std::floor(x) + right, row = std::floor(y) + below;
      if (column < 0 || column >= width || row < 0 || row >= height) continue;
      const double x_share = 1 - std::abs(x - column), y_share = 1 - std::abs(y - row);
      taps.push_back({token(column, row), x_share * y_share, (right ? width : -width) * y_share,
                      (below ? height : -height) * x_share});
    }
  }
  return taps;
}

// Calls `visit(sample, taps)` for each sample of a row of the output. Null taps stand for NaN.
template <class T, class Visit>
void ForEachSample(const BasicDeformArgs<T>& args, int64_t row, Visit visit) {
  int64_t sample = row * args.shape.points(), start = 0;
  for (const DeformLevel& level : args.shape.levels) {
    for (int point = 0; point < level.points; ++point, ++sample) {
      const T* location = args.locations + 2 * sample;
      if (std::isnan(location[0]) || std::isnan(location[1])) {
        visit(sample, static_cast<const std::vector<Tap>*>(nullptr));
      } else {
        const std::vector<Tap> taps = Taps(args.shape.sampling, level, start, location);
        visit(sample, &taps);
      }
    }
    start += int64_t{level.height} * level.width;
  }
}

}  // namespace

template <class T>
void ReferenceDeform(const BasicDeformArgs<T>& args, ThreadPool& pool) {
  ABSL_CHECK_OK(Validate(args));
  const DeformShape& shape = args.shape;
  pool.ParallelFor(int64_t{shape.batch} * shape.queries * shape.heads, [&](int64_t row) {
    const int64_t image = row / shape.heads / shape.queries, head = row % shape.heads;
    std::vector<double> sums(shape.depth);
    ForEachSample(args, row, [&](int64_t sample, const std::vector<Tap>* taps) {
      if (!taps) return sums.assign(shape.depth, NAN);
      for (const Tap& tap : *taps) {
        const T* value = args.value.At(image, tap.token, head);
        for (int i = 0; i < shape.depth; ++i)
          sums[i] += args.weights[sample] * tap.share * value[i];
      }
    });
    std::ranges::copy(sums, args.output + row * shape.depth);
  });
}

template <class T>
void ReferenceDeformBackward(const BasicDeformBackwardArgs<T>& args, ThreadPool& pool) {
  const BasicDeformArgs<T>& forward = args.forward;
  ABSL_CHECK_OK(Validate(forward));
  const DeformShape& shape = forward.shape;
  const int64_t depth = shape.depth;
  const auto value_gradient =
      BasicHeads<T>::Dense(args.value_gradient, shape.tokens, shape.heads, depth);
  pool.ParallelFor(int64_t{shape.batch} * shape.heads, [&](int64_t task) {
    const int64_t image = task / shape.heads, head = task % shape.heads;
    std::vector<double> sums(shape.tokens * depth);
    for (int query = 0; query < shape.queries; ++query) {
      const int64_t row = (image * shape.queries + query) * shape.heads + head;
      const T* incoming = args.output_gradient + row * depth;
      ForEachSample(forward, row, [&](int64_t sample, const std::vector<Tap>* taps) {
        const double weight = forward.weights[sample];
        double by_weight = taps ? 0 : NAN, by_x = by_weight, by_y = by_weight;
        for (const Tap& tap : taps ? *taps : std::vector<Tap>()) {
          const T* value = forward.value.At(image, tap.token, head);
          double dot = 0;
          for (int i = 0; i < depth; ++i) {
            dot += double{incoming[i]} * value[i];
            sums[tap.token * depth + i] += weight * tap.share * incoming[i];
          }
          by_weight += tap.share * dot;
          by_x += weight * tap.x_slope * dot;
          by_y += weight * tap.y_slope * dot;
        }
        args.weight_gradient[sample] = static_cast<T>(by_weight);
        args.location_gradient[2 * sample] = static_cast<T>(by_x);
        args.location_gradient[2 * sample + 1] = static_cast<T>(by_y);
      });
    }
    for (int token = 0; token < shape.tokens; ++token) {
      std::copy_n(sums.data() + token * depth, depth, value_gradient.At(image, token, head));
    }
  });
}

template void ReferenceDeform(const BasicDeformArgs<float>&, ThreadPool&);
template void ReferenceDeform(const BasicDeformArgs<double>&, ThreadPool&);
template void ReferenceDeformBackward(const BasicDeformBackwardArgs<float>&, ThreadPool&);
template void ReferenceDeformBackward(const BasicDeformBackwardArgs<double>&, ThreadPool&);

}  // namespace libreyolo::kernels
