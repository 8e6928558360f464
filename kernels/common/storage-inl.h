// Loading and storing vectors of bfloat16 and of bytes. `access` is as in ForEachVector.
#if defined(KERNELS_COMMON_STORAGE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_COMMON_STORAGE_INL_H_
#undef KERNELS_COMMON_STORAGE_INL_H_
#else
#define KERNELS_COMMON_STORAGE_INL_H_
#endif

#include <cstddef>

#include "kernels/common/storage.h"
#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

using Ints = hn::RebindToSigned<Floats>;
using IntVector = hn::Vec<Ints>;
inline constexpr Ints kInts;
inline constexpr hn::RebindToUnsigned<Floats> kUnsigned;

// One T for each lane of a Vector, from element `index` on.
template <class T>
HWY_INLINE auto LoadLanes(const void* from, int index, WholeVector) {
  return hn::LoadU(hn::Rebind<T, Floats>(), static_cast<const T*>(from) + index);
}
template <class T>
HWY_INLINE auto LoadLanes(const void* from, int index, PartialVector access) {
  return hn::LoadN(hn::Rebind<T, Floats>(), static_cast<const T*>(from) + index, access.lanes);
}

template <class V>
HWY_INLINE void StoreLanes(V lanes, void* to, int index, WholeVector) {
  hn::StoreU(lanes, hn::DFromV<V>(), static_cast<hn::TFromV<V>*>(to) + index);
}
template <class V>
HWY_INLINE void StoreLanes(V lanes, void* to, int index, PartialVector access) {
  hn::StoreN(lanes, hn::DFromV<V>(), static_cast<hn::TFromV<V>*>(to) + index, access.lanes);
}

template <Storage kFrom, class Access>
HWY_INLINE Vector LoadValues(const void* from, int index, Access access) {
  static_assert(kFrom != Storage::kByte);
  if constexpr (kFrom == Storage::kFloat) {
    return LoadLanes<float>(from, index, access);
  } else {
    const auto halves = LoadLanes<uint16_t>(from, index, access);
#if HWY_TARGET == HWY_AVX3
    // One shuffle puts each value above sixteen zeros.
    const __m512i places = hn::ShiftLeft<16>(hn::Iota(kInts, 0)).raw;
    return Vector{_mm512_castsi512_ps(
        _mm512_maskz_permutexvar_epi16(0xAAAAAAAA, places, _mm512_castsi256_si512(halves.raw)))};
#else
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kUnsigned, halves)));
#endif
  }
}

// Leaves the nearest bfloat16 in the upper half of each lane. Ties go away from zero, which takes
// one sum and no instruction that a CPU might lack.
HWY_INLINE auto RoundToBf16(Vector x) {
  return hn::Add(hn::BitCast(kUnsigned, x), hn::Set(kUnsigned, 0x8000));
}

template <class Access>
HWY_INLINE void StoreBf16(Vector x, void* to, int index, Access access) {
#if HWY_TARGET == HWY_AVX3
  const __m512i upper_halves = _mm512_castsi256_si512(
      _mm256_setr_epi16(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31));
  const hn::Vec512<uint16_t> packed{_mm512_permutexvar_epi16(upper_halves, RoundToBf16(x).raw)};
  StoreLanes(hn::LowerHalf(packed), to, index, access);
#else
  const auto halves = hn::BitCast(kInts, hn::ShiftRight<16>(RoundToBf16(x)));
  StoreLanes(hn::DemoteTo(hn::Rebind<uint16_t, Floats>(), halves), to, index, access);
#endif
}

// The lanes of a ByteCoding for one vector of channels.
struct Coder {
  template <class Access>
  HWY_INLINE Coder(ByteCoding coding, int channel, Access access)
      : factor(access.Load(coding.factors + channel)),
        zero(LoadLanes<int32_t>(coding.zeros, channel, access)) {}
  HWY_INLINE Coder(Vector factor, IntVector zero) : factor(factor), zero(zero) {}

  // The bytes of `x`, but not yet held within 0 to 255.
  HWY_INLINE IntVector Codes(Vector x) const {
    // On x86, whatever an integer cannot hold becomes the most negative one.
    const Vector level = hn::Min(hn::Mul(x, factor), Splat(256));
#if HWY_TARGET == HWY_AVX3
    return hn::Add(IntVector{_mm512_cvtps_epi32(level.raw)}, zero);
#elif HWY_TARGET == HWY_AVX2
    return hn::Add(IntVector{_mm256_cvtps_epi32(level.raw)}, zero);
#else
    return hn::Add(hn::NearestInt(level), zero);
#endif
  }

  // The bytes of what is stored at `from`, which may be those bytes already.
  template <Storage kFrom, class Access>
  HWY_INLINE IntVector LoadCodes(const void* from, int index, Access access) const {
    if constexpr (kFrom == Storage::kByte) {
      return hn::PromoteTo(kInts, LoadLanes<uint8_t>(from, index, access));
    } else {
      return hn::Clamp(Codes(LoadValues<kFrom>(from, index, access)), hn::Zero(kInts),
                       hn::Set(kInts, 255));
    }
  }

  template <Storage kFrom, class Access>
  HWY_INLINE Vector LoadLevels(const void* from, int index, Access access) const {
    return hn::ConvertTo(kFloats, hn::Sub(LoadCodes<kFrom>(from, index, access), zero));
  }

  Vector factor;
  IntVector zero;
};

template <class Access>
HWY_INLINE void StoreBytes(IntVector codes, void* to, int index, Access access) {
  StoreLanes(hn::DemoteTo(hn::Rebind<uint8_t, Floats>(), codes), to, index, access);
}

// Stores the first `count` of four pixels, which lie `stride` bytes apart.
template <class Access>
HWY_INLINE void StoreBytes(const Quad& values, const Coder& coder, std::byte* to, int64_t stride,
                           int count, Access access) {
#if HWY_TARGET == HWY_AVX3
  // Packing four vectors together takes a third of the shuffles.
  const auto pair = [&](int i) LY_INLINE_LAMBDA {
    return _mm512_packs_epi32(coder.Codes(values[i]).raw, coder.Codes(values[i + 1]).raw);
  };
  const __m512i all = _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
      _mm512_packus_epi16(pair(0), pair(2)));
  const hn::Vec512<uint8_t> bytes{all};
  StoreLanes(hn::ExtractBlock<0>(bytes), to, 0, access);
  if (HWY_LIKELY(count > 1)) StoreLanes(hn::ExtractBlock<1>(bytes), to + stride, 0, access);
  if (HWY_LIKELY(count > 2)) StoreLanes(hn::ExtractBlock<2>(bytes), to + 2 * stride, 0, access);
  if (HWY_LIKELY(count > 3)) StoreLanes(hn::ExtractBlock<3>(bytes), to + 3 * stride, 0, access);
#else
  LY_UNROLL for (int i = 0; i < 4; ++i) {
    if (HWY_LIKELY(i < count)) StoreBytes(coder.Codes(values[i]), to + i * stride, 0, access);
  }
#endif
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
