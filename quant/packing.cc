#include "quant/packing.h"

#include <algorithm>

#include "quant/arithmetic.h"

namespace libreyolo::quant {
namespace {

uint8_t* Bytes(const Tensor& tensor) { return reinterpret_cast<uint8_t*>(tensor.bytes().data()); }

int CodeOf(const Quantizer& q, float x, float scale) {
  if (q.code == Code::kInt8) return static_cast<int>(Level(q, x, scale)) & 0xFF;
  if (q.code == Code::kE4M3) return E4M3Bits(Level(q, x, scale));
  if (q.code == Code::kGroupedInt) return static_cast<int>(Level(q, x, scale) + LargestCode(q) + 1);
  return E2M1Bits(x / scale);
}

}  // namespace

PackedWeight PackedWeight::Empty(const Quantizer& q, Shape shape) {
  PackedWeight packed = {q, std::move(shape)};
  const int64_t rows = packed.shape[0],
                blocks = (packed.columns() + packed.block() - 1) / packed.block();
  packed.codes =
      q.bits == 8
          ? Tensor::Zeros(q.code == Code::kInt8 ? DType::kInt8 : DType::kFloat8E4M3, packed.shape)
          : Tensor::Zeros(DType::kUInt8, {rows, blocks * q.block * q.bits / 8});
  packed.scales = Tensor::Zeros(q.code == Code::kNvfp4   ? DType::kFloat8E4M3
                                : q.code == Code::kMxfp4 ? DType::kInt8
                                                         : DType::kFloat32,
                                {rows, blocks});
  return packed;
}

PackedWeight PackedWeight::Of(const Tensor& weight, Quantizer q) {
  const Tensor floats = weight.ToFloat32();
  const float* values = floats.floats().data();
  if (q.tensor_amax < 0) q.tensor_amax = Amax(values, floats.size());
  const PackedWeight packed = Empty(q, weight.shape());
  const int64_t columns = packed.columns(), block = packed.block(),
                blocks = packed.scales.shape()[1];
  uint8_t* codes = Bytes(packed.codes);
  for (int64_t index = 0; index < packed.scales.size(); ++index) {
    const int64_t begin = index % blocks * block, count = std::min(block, columns - begin);
    const float* x = values + index / blocks * columns + begin;
    const float amax = Amax(x, count), scale = ScaleOf(q, amax);
    if (q.code == Code::kNvfp4) {
      Bytes(packed.scales)[index] = E4M3Bits(Nvfp4BlockScale(amax, q.tensor_amax));
    } else if (q.code == Code::kMxfp4) {
      Bytes(packed.scales)[index] = static_cast<uint8_t>(Mxfp4Exponent(amax));
    } else {
      packed.scales.floats()[index] = scale;
    }
    for (int64_t i = 0, bit = index * block * q.bits; i < block; ++i, bit += q.bits) {
      codes[bit / 8] |= CodeOf(q, i < count ? x[i] : 0, scale) << bit % 8;
    }
  }
  return packed;
}

Tensor PackedWeight::Factors() const {
  const Tensor factors = Tensor::Uninitialized(DType::kFloat32, scales.shape());
  const bool exponents = quantizer.code == Code::kMxfp4;
  const Tensor stored = exponents ? scales : scales.ToFloat32();
  const float common = quantizer.code == Code::kNvfp4 ? Nvfp4TensorScale(quantizer.tensor_amax) : 1;
  const std::byte* next = stored.bytes().data();
  for (float& factor : factors.floats()) {
    factor = exponents ? ldexpf(1, static_cast<int8_t>(*next))
                       : Floored(*reinterpret_cast<const float*>(next) * common);
    next += exponents ? 1 : sizeof(float);
  }
  return factors;
}

Tensor PackedWeight::Unpacked() const {
  const Tensor weight = quantizer.code == Code::kE4M3
                            ? codes.ToFloat32()
                            : Tensor::Uninitialized(DType::kFloat32, shape),
               factors = Factors();
  const int64_t length = block(), width = columns(), blocks = scales.shape()[1];
  const int bits = quantizer.bits;
  const uint8_t* bytes = Bytes(codes);
  int64_t index = 0;
  for (const float factor : factors.floats()) {
    const int64_t begin = index % blocks * length;
    float* out = weight.floats().data() + index / blocks * width + begin;
    for (int64_t i = 0, bit = index * length * bits; i < std::min(length, width - begin);
         ++i, bit += bits) {
      if (quantizer.code == Code::kInt8) out[i] = static_cast<int8_t>(bytes[bit / 8]);
      if (bits < 8) out[i] = NarrowLevel(quantizer, bytes[bit / 8] >> bit % 8 & ((1 << bits) - 1));
      out[i] *= factor;
    }
    ++index;
  }
  return weight;
}

}  // namespace libreyolo::quant
