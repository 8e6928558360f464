// Maximum and average pooling over square windows.
#ifndef KERNELS_POOL_POOL_H_
#define KERNELS_POOL_POOL_H_

#include "kernels/common/feature_map.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// An average counts the padding as zeros. A maximum ignores it, and may ignore NaN.
enum class Pooling { kMax, kAverage };

struct PoolArgs {
  Pooling kind = Pooling::kMax;
  int window = 1;
  int stride = 1;
  int padding = 0;  // At most half the window.
  FeatureMap input, output;
  bool trailing_zeros = false;  // A maximum, too, sees zeros past the last row and column.
};

// The same on maps of any storage; with a window of 1, a converting copy. Bytes pass only through a
// maximum without trailing zeros, to an output with the same coding.
struct NarrowPoolArgs {
  PoolArgs pool;
  int repeats = 1;  // Each result fills a square of output pixels with this side.
};

void ReferencePool(const PoolArgs& args, ThreadPool& pool);
void ReferenceNarrowPool(const NarrowPoolArgs& args, ThreadPool& pool);

KernelSlot<PoolArgs>& PoolSlot();
KernelSlot<NarrowPoolArgs>& NarrowPoolSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_POOL_POOL_H_
