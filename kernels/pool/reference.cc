#include <algorithm>
#include <cmath>

#include "kernels/common/test_data.h"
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
      const float value = LoadNarrow(args.input.storage, args.input.coding, channel,
                                     args.input.Bytes(image, y * args.input.width + x));
      sum += value;
      largest = std::max(largest, value);
    }
  }
  return args.kind == Pooling::kMax ? largest : static_cast<float>(sum / args.window / args.window);
}

}  // namespace

void ReferenceNarrowPool(const NarrowPoolArgs& narrow, ThreadPool& pool) {
  const PoolArgs& args = narrow.pool;
  const FeatureMap& out = args.output;
  pool.ParallelFor(out.batch, [&](int image) {
    for (int pixel = 0; pixel < out.pixels(); ++pixel) {
      const int top = pixel / out.width / narrow.repeats * args.stride - args.padding;
      const int left = pixel % out.width / narrow.repeats * args.stride - args.padding;
      for (int channel = 0; channel < out.channels; ++channel) {
        StoreNarrow(PoolOne(args, image, top, left, channel), out.storage, out.coding, channel,
                    out.Bytes(image, pixel));
      }
    }
  });
}

void ReferencePool(const PoolArgs& args, ThreadPool& pool) { ReferenceNarrowPool({args}, pool); }

}  // namespace libreyolo::kernels
