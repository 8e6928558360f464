#include "kernels/common/test_data.h"

#include <algorithm>
#include <bit>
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

void StoreNarrow(float value, Storage storage, ByteCoding coding, int channel, void* pixel) {
  if (storage == Storage::kFloat) {
    static_cast<float*>(pixel)[channel] = value;
  } else if (storage == Storage::kBf16) {
    static_cast<uint16_t*>(pixel)[channel] = (std::bit_cast<uint32_t>(value) + 0x8000) >> 16;
  } else {
    const float level = std::nearbyint(value * coding.factors[channel]);
    static_cast<uint8_t*>(pixel)[channel] = static_cast<uint8_t>(
        std::clamp(level + static_cast<float>(coding.zeros[channel]), 0.0f, 255.0f));
  }
}

float LoadNarrow(Storage storage, ByteCoding coding, int channel, const void* pixel) {
  if (storage == Storage::kFloat) return static_cast<const float*>(pixel)[channel];
  if (storage == Storage::kBf16)
    return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(pixel)[channel]} << 16);
  return static_cast<float>(static_cast<const uint8_t*>(pixel)[channel] - coding.zeros[channel]) /
         coding.factors[channel];
}

// As bfloat16 or a float it is NaN, so a stray read shows too.
constexpr std::byte kGap{0xFF};

NarrowCopy::NarrowCopy(const FeatureMap& floats, Storage storage, ByteCoding coding)
    : memory_(floats.batch * floats.image_stride * SizeOf(storage), kGap), map_(floats) {
  if (!floats.data) return;
  map_.data = reinterpret_cast<float*>(memory_.data());
  map_.storage = storage;
  map_.coding = coding;
  for (int i = 0; i < floats.batch * floats.pixels(); ++i) {
    const int image = i / floats.pixels(), pixel = i % floats.pixels();
    for (int c = 0; c < floats.channels; ++c)
      StoreNarrow(floats.Pixel(image, pixel)[c], storage, coding, c, map_.Bytes(image, pixel));
  }
}

void NarrowCopy::WidenTo(const FeatureMap& floats) const {
  std::vector<std::byte> gaps = memory_;
  for (int i = 0; i < floats.batch * floats.pixels(); ++i) {
    const int image = i / floats.pixels(), pixel = i % floats.pixels();
    const std::byte* from = map_.Bytes(image, pixel);
    for (int c = 0; c < floats.channels; ++c)
      floats.Pixel(image, pixel)[c] = LoadNarrow(map_.storage, map_.coding, c, from);
    std::fill_n(&gaps[from - memory_.data()], floats.channels * SizeOf(map_.storage), kGap);
  }
  if (std::ranges::count(gaps, kGap) != std::ssize(gaps)) *floats.data = NAN;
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
