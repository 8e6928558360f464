#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/resample/resample.h"

namespace libreyolo::kernels {

namespace {

double ValueAt(const ResampleArgs& args, int image, int y, int x, int channel) {
  const auto& [kind, in, out] = args;
  const auto at = [&, &in = in](int row, int column) -> double {
    return in.Pixel(image, row, column)[channel];
  };
  if (kind != Resampling::kMean) {
    const Between rows = Locate(kind, y, in.height, out.height),
                  columns = Locate(kind, x, in.width, out.width);
    const auto across = [&](int row) {
      return std::lerp(at(row, columns.first), at(row, columns.second), double{columns.share});
    };
    return std::lerp(across(rows.first), across(rows.second), double{rows.share});
  }
  const int rows = in.height / out.height, columns = in.width / out.width;
  double sum = 0;
  for (int i = 0; i < rows * columns; ++i) sum += at(y + i / columns, x + i % columns);
  return sum / rows / columns;
}

}  // namespace

Between Locate(Resampling kind, int index, int inputs, int outputs) {
  const double exact = kind == Resampling::kBilinear
                           ? (index + 0.5) * inputs / outputs - 0.5
                           : index * (inputs - 1.0) / std::max(outputs - 1, 1);
  const double position = std::clamp(exact, 0.0, inputs - 1.0);
  const int first = static_cast<int>(position);
  return {first, std::min(first + 1, inputs - 1), static_cast<float>(position - first)};
}

void ReferenceResample(const ResampleArgs& args, ThreadPool& pool) {
  const FeatureMap& out = args.output;
  pool.ParallelFor(int64_t{out.batch} * out.height, [&](int64_t row) {
    const int image = static_cast<int>(row / out.height), y = static_cast<int>(row % out.height);
    for (int x = 0; x < out.width; ++x) {
      for (int c = 0; c < out.channels; ++c)
        out.Pixel(image, y, x)[c] = static_cast<float>(ValueAt(args, image, y, x, c));
    }
  });
}

}  // namespace libreyolo::kernels
