// Seeded operands for the tests and benchmarks of kernels.
#ifndef KERNELS_COMMON_TEST_DATA_H_
#define KERNELS_COMMON_TEST_DATA_H_

#include <random>
#include <vector>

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

// Plain conversions between floats and a storage. With bytes, a float stands for its level over the
// factor of its channel.
void StoreNarrow(float value, Storage storage, ByteCoding coding, int channel, void* pixel);
float LoadNarrow(Storage storage, ByteCoding coding, int channel, const void* pixel);

// A copy of a map of floats in another storage, with the same strides.
class NarrowCopy {
 public:
  NarrowCopy(const FeatureMap& floats, Storage storage, ByteCoding coding = {});

  const FeatureMap& map() const { return map_; }
  // Widens the copy into `floats`, which has the first map's sizes. If anything has written between
  // the copy's pixels, the first value becomes NaN.
  void WidenTo(const FeatureMap& floats) const;

 private:
  std::vector<std::byte> memory_;
  FeatureMap map_;
};

// The largest difference of two elements, over 1 plus the size of the wanted one. It covers the
// gaps of a RandomMap, so it also shows stray writes. Infinite if only one of a pair is NaN.
double LargestError(const Tensor& got, const Tensor& want);

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_TEST_DATA_H_
