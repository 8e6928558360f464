// Changing the size of a feature map: bilinear interpolation, and means along its sides.
#ifndef KERNELS_RESAMPLE_RESAMPLE_H_
#define KERNELS_RESAMPLE_RESAMPLE_H_

#include "kernels/common/feature_map.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

enum class Resampling {
  kBilinear,        // Between the centres of pixels, as PyTorch does by default.
  kAlignedCorners,  // The same, with the first and last pixels in the same places.
  kMean,            // Each side of the output is 1, or that of the input.
};

struct ResampleArgs {
  Resampling kind;
  FeatureMap input, output;
};

// The two inputs around an output, along one side.
struct Between {
  int first, second;
  float share;  // The weight of the second pixel.
};
Between Locate(Resampling kind, int index, int inputs, int outputs);

void ReferenceResample(const ResampleArgs& args, ThreadPool& pool);

KernelSlot<ResampleArgs>& ResampleSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESAMPLE_RESAMPLE_H_
