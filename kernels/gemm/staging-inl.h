// Staging: copying pixels into a thread's scratch memory, as the words of a left-hand matrix.
#if defined(KERNELS_GEMM_STAGING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_STAGING_INL_H_
#undef KERNELS_GEMM_STAGING_INL_H_
#else
#define KERNELS_GEMM_STAGING_INL_H_
#endif

#include <cstddef>
#include <span>

#include "kernels/common/feature_map.h"
#include "kernels/common/work.h"
#include "kernels/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

constexpr int ValuesInWord(Words words) {
  return words == Words::kFloat ? 1 : words == Words::kByteQuad ? 4 : 2;
}

struct StagedRows {
  Words words;
  std::byte* data;
  int64_t row_bytes;
};

// Writes a row for each pixel. Words of integers hold the bytes of `coding`, and Words::kFloat its
// levels. A map of bytes must have that coding already.
void StagePixels(const FeatureMap& from, int image, Range pixels, ByteCoding coding, StagedRows to);

// The same for maps side by side, as integers, with a scale for each pixel: the values times
// `factors` fill the levels -127 to 127, and zero is the byte 128. Writes the size of a level to
// `scales`. `scratch` has room for one pixel's floats.
void StageScaledPixels(std::span<const FeatureMap> maps, int image, Range pixels,
                       const float* factors, StagedRows to, float* scales, float* scratch);

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
