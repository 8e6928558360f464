#include <algorithm>
#include <cmath>

#include "kernels/pool/pool.h"

namespace libreyolo::kernels {
namespace {

float PoolOne(const PoolArgs& args, int image, int top, int left, int channel) {
  double sum = 0;
  float largest = -INFINITY;
  for (int y = top; y < top + args.window; ++y) {
    for (int x = left; x < left + args.window; ++x) {
      if (args.trailing_zeros && (y >= args.input.height || x >= args.input.width))
        largest = std::max(largest, 0.0f);
      if (!args.input.Contains(y, x)) continue;
      sum += args.input.Pixel(image, y, x)[channel];
      largest = std::max(largest, args.input.Pixel(image, y, x)[channel]);
    }
  }
  return args.kind == Pooling::kMax ? largest : static_cast<float>(sum / args.window / args.window);
}

}  // namespace

void ReferencePool(const PoolArgs& args, ThreadPool& pool) {
  const FeatureMap& out = args.output;
  pool.ParallelFor(out.batch, [&](int image) {
    for (int pixel = 0; pixel < out.pixels(); ++pixel) {
      const int top = pixel / out.width * args.stride - args.padding;
      const int left = pixel % out.width * args.stride - args.padding;
      for (int channel = 0; channel < out.channels; ++channel) {
        out.Pixel(image, pixel)[channel] = PoolOne(args, image, top, left, channel);
      }
    }
  });
}

}  // namespace libreyolo::kernels
