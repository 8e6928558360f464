#include "kernels/common/test_data.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace libreyolo::kernels {

Tensor RandomTensor(std::mt19937& random, Shape shape, float bound) {
  Tensor tensor = Tensor::Uninitialized(DType::kFloat32, std::move(shape));
  std::uniform_real_distribution<float> uniform(-bound, bound);
  for (float& value : tensor.floats()) value = uniform(random);
  return tensor;
}

RandomMap::RandomMap(std::mt19937& random, int batch, int height, int width, int channels, int gap,
                     float bound) {
  const int64_t pixel_stride = channels + gap, image_stride = pixel_stride * height * width + gap;
  memory = RandomTensor(random, {batch, image_stride}, bound);
  map = {memory.floats().data(), batch, height, width, channels, pixel_stride, image_stride};
}

RandomMap RandomMap::Clone() const {
  RandomMap clone = *this;
  clone.memory = Tensor::FromFloats(memory.shape(), memory.floats());
  clone.map.data = clone.memory.floats().data();
  return clone;
}

double LargestError(const Tensor& got, const Tensor& want) {
  if (got.shape() != want.shape()) return INFINITY;
  double largest = 0;
  const float* next = got.floats().data();
  for (const double wanted : want.floats()) {
    const double value = *next++;
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    const double error = std::abs(value - wanted) / (1 + std::abs(wanted));
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

}  // namespace libreyolo::kernels
