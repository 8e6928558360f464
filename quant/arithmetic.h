// The arithmetic of one value, as Python LibreYOLO's CPU results define it. Every step rounds to
// fp32, so compile without contraction into fused multiply-adds. It is also valid CUDA.
#ifndef QUANT_ARITHMETIC_H_
#define QUANT_ARITHMETIC_H_

#include <math.h>

#include "quant/host_device.h"
#include "quant/quantizer.h"

namespace libreyolo::quant {

inline constexpr float kLeastScale = 1e-12f, kLargestE4M3 = 448;

// Keeps NaN.
LY_HOST_DEVICE inline float Clamp(float x, float low, float high) {
  return x < low ? low : x > high ? high : x;
}
LY_HOST_DEVICE inline float Floored(float scale) {
  return scale < kLeastScale ? kLeastScale : scale;
}

// Saturates, and rounds ties to even.
LY_HOST_DEVICE inline float RoundToE4M3(float x) {
  x = Clamp(x, -kLargestE4M3, kLargestE4M3);
  int exponent = 0;
  frexpf(x, &exponent);
  const int step = exponent - 4 < -9 ? -9 : exponent - 4;
  return ldexpf(rintf(ldexpf(x, -step)), step);
}

// The bit pattern of a value that RoundToE4M3 returned.
LY_HOST_DEVICE inline unsigned char E4M3Bits(float x) {
  int exponent = 0;
  const float fraction = frexpf(fabsf(x), &exponent);
  const int bits = x != x               ? 0x7F
                   : fabsf(x) < 0x1p-6f ? static_cast<int>(fabsf(x) * 512)
                                        : (exponent + 5) * 8 + static_cast<int>(fraction * 16);
  return static_cast<unsigned char>(bits | (copysignf(1, x) < 0 ? 0x80 : 0));
}

// Three bits of magnitude, with ties toward zero, and then the sign.
LY_HOST_DEVICE inline int E2M1Bits(float x) {
  const float m = fabsf(x);
  return (m > 0.25f) + (m > 0.75f) + (m > 1.25f) + (m > 1.75f) + (m > 2.5f) + (m > 3.5f) + (m > 5) +
         (x < 0 ? 8 : 0);
}

LY_HOST_DEVICE inline float E2M1Value(int bits) {
  const int i = bits & 7;
  const float magnitude = i < 5    ? static_cast<float>(i) / 2
                          : i == 7 ? 6
                                   : static_cast<float>(i - 2);
  return bits & 8 ? -magnitude : magnitude;
}

LY_HOST_DEVICE inline float LargestCode(const Quantizer& q) {
  return static_cast<float>((1 << (q.bits - 1)) - 1);
}

LY_HOST_DEVICE inline float Nvfp4TensorScale(float tensor_amax) {
  return Floored(tensor_amax / (6 * kLargestE4M3));
}
LY_HOST_DEVICE inline float Nvfp4BlockScale(float amax, float tensor_amax) {
  return RoundToE4M3(Floored(amax / (6 * Nvfp4TensorScale(tensor_amax))));
}

// The logarithm is rounded to fp32 first, so this is not the float's own exponent.
LY_HOST_DEVICE inline int Mxfp4Exponent(float amax) {
  return static_cast<int>(
      fminf(floorf(static_cast<float>(log2(static_cast<double>(fmaxf(amax, 1e-30f))))) - 2, 127));
}

// The scale of a block whose largest magnitude is `amax`.
LY_HOST_DEVICE inline float ScaleOf(const Quantizer& q, float amax) {
  if (q.scale != 0) return Floored(q.scale);
  if (q.code == Code::kMxfp4) return ldexpf(1, Mxfp4Exponent(amax));
  if (q.code == Code::kNvfp4)
    return Floored(Nvfp4BlockScale(amax, q.tensor_amax) * Nvfp4TensorScale(q.tensor_amax));
  return Floored(amax / (q.code == Code::kE4M3 ? kLargestE4M3 : LargestCode(q)));
}

// What `x` becomes, in units of `scale`.
LY_HOST_DEVICE inline float Level(const Quantizer& q, float x, float scale) {
  if (q.code == Code::kInt8)
    return Clamp(rintf(x * (1 / scale)) + q.zero_point, -128, 127) - q.zero_point + 0.0f;
  if (q.code == Code::kE4M3) return RoundToE4M3(x / scale);
  if (q.code == Code::kGroupedInt)
    return Clamp(rintf(x / scale), -LargestCode(q) - 1, LargestCode(q));
  return E2M1Value(E2M1Bits(x / scale));
}

// The straight-through estimator, x + (y - x), is really evaluated, as it changes last bits.
LY_HOST_DEVICE inline float Simulate(const Quantizer& q, float x, float scale) {
  const float level = Level(q, x, scale);
  if (q.code == Code::kInt8) return level * scale;
  if (q.code == Code::kE4M3 || q.code == Code::kGroupedInt) return x + (level * scale - x);
  return (x / scale + (level - x / scale)) * scale;
}

LY_HOST_DEVICE inline float Gradient(const Quantizer& q, float x, float scale, float given) {
  if (q.code == Code::kNvfp4 || q.code == Code::kMxfp4) return given * scale / scale;
  const float code = rintf(x * (1 / scale)) + q.zero_point;
  return q.code != Code::kInt8 || (code >= -128 && code <= 127) ? given : 0;
}

// A matrix to round, or given `output_gradient`, whose input gradient is wanted.
struct Simulation {
  Quantizer quantizer;
  long rows = 0, columns = 0;
  const float* input = nullptr;
  float* output = nullptr;
  long input_stride = columns, output_stride = columns;  // From row to row.
  const float* scales = nullptr;           // Optional: [rows][blocks], instead of the quantizer's.
  const float* output_gradient = nullptr;  // Laid out as the output.

  LY_HOST_DEVICE long block() const { return quantizer.block > 0 ? quantizer.block : columns; }
  LY_HOST_DEVICE long blocks() const { return columns > 0 ? (columns + block() - 1) / block() : 0; }
};

// Passes over NaN.
LY_HOST_DEVICE inline float Amax(const float* values, long count) {
  float amax = 0;
  for (long i = 0; i < count; ++i) amax = fabsf(values[i]) > amax ? fabsf(values[i]) : amax;
  return amax;
}

// `index` counts the blocks of all rows. Requires a known `tensor_amax`.
LY_HOST_DEVICE inline void SimulateBlock(const Simulation& job, long index) {
  const long row = index / job.blocks(), begin = index % job.blocks() * job.block();
  const long count = job.columns - begin < job.block() ? job.columns - begin : job.block(),
             out = row * job.output_stride + begin;
  const float* x = job.input + row * job.input_stride + begin;
  const float scale =
      job.scales ? Floored(job.scales[index]) : ScaleOf(job.quantizer, Amax(x, count));
  for (long i = 0; i < count; ++i) {
    job.output[out + i] = job.output_gradient
                              ? Gradient(job.quantizer, x[i], scale, job.output_gradient[out + i])
                              : Simulate(job.quantizer, x[i], scale);
  }
}

// What a code of two or four bits stands for, in units of its scale.
LY_HOST_DEVICE inline float NarrowLevel(const Quantizer& q, int bits) {
  return q.code == Code::kGroupedInt ? static_cast<float>(bits) - LargestCode(q) - 1
                                     : E2M1Value(bits);
}

}  // namespace libreyolo::quant

#endif  // QUANT_ARITHMETIC_H_
