// Seeded operands for the tests and benchmarks of kernels.
#ifndef KERNELS_COMMON_TEST_DATA_H_
#define KERNELS_COMMON_TEST_DATA_H_

#include <random>

#include "kernels/common/feature_map.h"
#include "libreyolo/base/tensor.h"

namespace libreyolo::kernels {

// Uniform in [-bound, bound].
Tensor RandomTensor(std::mt19937& random, Shape shape, float bound = 1);

// A feature map of random values, with `gap` more of them after each pixel and image.
struct RandomMap {
  RandomMap(std::mt19937& random, int batch, int height, int width, int channels, int gap = 0,
            float bound = 1);

  // The same values, gaps included, in other memory.
  RandomMap Clone() const;

  Tensor memory;
  FeatureMap map;
};

// The largest difference of two elements, over 1 plus the size of the wanted one. It covers the
// gaps of a RandomMap, so it also shows stray writes. Infinite if only one of a pair is NaN.
double LargestError(const Tensor& got, const Tensor& want);

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_TEST_DATA_H_
