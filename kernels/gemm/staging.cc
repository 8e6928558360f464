#include <algorithm>
#include <cstring>

#include "quant/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/staging.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/storage-inl.h"
#include "kernels/gemm/staging-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

struct Pixels {
  const std::byte* data;
  int64_t stride;  // In bytes.
  int count, channels;
};

void CopyPixels(Pixels from, int element_bytes, StagedRows to) {
  const int64_t bytes = int64_t{from.channels} * element_bytes;
  if (from.stride == bytes && to.row_bytes == bytes) {
    std::memcpy(to.data, from.data, bytes * from.count);
    return;
  }
  for (; from.count > 0; --from.count, from.data += from.stride, to.data += to.row_bytes) {
    if (bytes % 4 == 0) {
      CopyFloats(reinterpret_cast<const float*>(from.data), static_cast<int>(bytes / 4),
                 reinterpret_cast<float*>(to.data));
    } else {
      std::memcpy(to.data, from.data, bytes);
    }
  }
}

template <class Access>
HWY_INLINE void StoreShorts(IntVector codes, void* to, int index, Access access) {
  StoreLanes(hn::DemoteTo(hn::Rebind<int16_t, Floats>(), codes), to, index, access);
}

template <class Access>
HWY_INLINE void StoreFp16(Vector x, void* to, int index, Access access) {
  const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), x);
  StoreLanes(hn::BitCast(hn::Rebind<uint16_t, Floats>(), halves), to, index, access);
}

template <Words kTo, class Access>
HWY_INLINE void StoreWords(Vector x, const Coder& coder, void* to, int index, Access access) {
  if constexpr (kTo == Words::kBf16Pair) StoreBf16(x, to, index, access);
  if constexpr (kTo == Words::kFp16Pair) StoreFp16(x, to, index, access);
  if constexpr (kTo == Words::kByteQuad) StoreBytes(coder.Codes(x), to, index, access);
  if constexpr (kTo == Words::kInt16Pair)
    StoreShorts(hn::Clamp(coder.Codes(x), hn::Zero(kInts), hn::Set(kInts, 255)), to, index, access);
}

// An image's three channels would leave most of a vector idle, so several pixels share one. The
// fourth value of each repeats the third. Returns how many pixels it did.
template <Words kTo>
HWY_INLINE int StageColours(Pixels from, ByteCoding coding, StagedRows to) {
  HWY_ALIGN int32_t order[kLanes], zeros[kLanes] = {};
  HWY_ALIGN float factors[kLanes] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    const int channel = std::min(lane % 4, 2);
    order[lane] = lane / 4 * 3 + channel;
    if (!coding.factors) continue;
    factors[lane] = coding.factors[channel];
    zeros[lane] = coding.zeros[channel];
  }
  const auto spread = hn::SetTableIndices(kFloats, order);
  const Coder coder({factors, zeros}, 0, WholeVector{});
  int done = 0;
  for (; 3 * done + kLanes <= 3 * from.count; done += kLanes / 4) {
    const Vector colours = LoadLanes<float>(from.data, 3 * done, WholeVector{});
    StoreWords<kTo>(hn::TableLookupLanes(colours, spread), coder, to.data, 4 * done, WholeVector{});
  }
  return done;
}

template <Storage kFrom, Words kTo>
HWY_NOINLINE void ConvertPixels(Pixels from, const ByteCoding coding, StagedRows to) {
  int done = 0;
  if constexpr (kFrom == Storage::kFloat && kTo != Words::kFloat) {
    if (from.channels == 3 && from.stride == 3 * sizeof(float) &&
        to.row_bytes == 16 / ValuesInWord(kTo))
      done = StageColours<kTo>(from, coding, to);
  }
  from.data += done * from.stride;
  to.data += done * to.row_bytes;
  if constexpr (kTo == Words::kByteQuad) {
    for (; done + 4 <= from.count;
         done += 4, from.data += 4 * from.stride, to.data += 4 * to.row_bytes) {
      ForEachVector(from.channels, [&](int c, auto access) LY_INLINE_LAMBDA {
        Quad values;
        LY_UNROLL for (int i = 0; i < 4; ++i) values[i] =
            LoadValues<kFrom>(from.data + i * from.stride, c, access);
        StoreBytes(values, Coder(coding, c, access), to.data + c, to.row_bytes, 4, access);
      });
    }
  }
  for (; done < from.count; ++done, from.data += from.stride, to.data += to.row_bytes) {
    ForEachVector(from.channels, [&](int c, auto access) LY_INLINE_LAMBDA {
      if constexpr (kTo == Words::kBf16Pair) {
        StoreBf16(LoadValues<kFrom>(from.data, c, access), to.data, c, access);
      } else if constexpr (kTo == Words::kFp16Pair) {
        StoreFp16(LoadValues<kFrom>(from.data, c, access), to.data, c, access);
      } else if constexpr (kTo == Words::kFloat) {
        StoreLanes(Coder(coding, c, access).LoadLevels<kFrom>(from.data, c, access), to.data, c,
                   access);
      } else {
        const IntVector codes = Coder(coding, c, access).LoadCodes<kFrom>(from.data, c, access);
        kTo == Words::kByteQuad ? StoreBytes(codes, to.data, c, access)
                                : StoreShorts(codes, to.data, c, access);
      }
    });
  }
}

template <Storage kFrom>
void StageFrom(Pixels from, ByteCoding coding, StagedRows to) {
  if (to.words == Words::kFloat) return ConvertPixels<kFrom, Words::kFloat>(from, coding, to);
  if (to.words == Words::kInt16Pair)
    return ConvertPixels<kFrom, Words::kInt16Pair>(from, coding, to);
  if constexpr (kFrom != Storage::kByte) {
    if (to.words == Words::kByteQuad)
      return ConvertPixels<kFrom, Words::kByteQuad>(from, coding, to);
  }
  if constexpr (kFrom != Storage::kByte && HWY_ARCH_ARM_A64) {
    if (to.words == Words::kFp16Pair) return ConvertPixels<kFrom, Words::kFp16Pair>(from, {}, to);
  }
  if constexpr (kFrom == Storage::kFloat)
    return ConvertPixels<kFrom, Words::kBf16Pair>(from, {}, to);
  CopyPixels(from, SizeOf(kFrom), to);
}

// Writes a pixel's values times `factors`, and returns the largest sizes in each lane.
template <Storage kFrom>
HWY_INLINE Vector Smooth(const std::byte* pixel, int channels, const float* factors, float* to) {
  Vector largest = Splat(0);
  ForEachVector(channels, [&](int c, auto access) LY_INLINE_LAMBDA {
    const Vector value = hn::Mul(LoadValues<kFrom>(pixel, c, access), access.Load(factors + c));
    largest = hn::Max(hn::Abs(value), largest);
    access.Store(value, to + c);
  });
  return largest;
}

}  // namespace

void StagePixels(const FeatureMap& from, int image, Range pixels, ByteCoding coding,
                 StagedRows to) {
  constexpr std::array kByStorage = {StageFrom<Storage::kFloat>, StageFrom<Storage::kBf16>,
                                     StageFrom<Storage::kByte>};
  kByStorage[static_cast<int>(from.storage)](
      {from.Bytes(image, pixels.begin), from.pixel_bytes(), pixels.size(), from.channels}, coding,
      to);
}

void StageScaledPixels(std::span<const FeatureMap> maps, int image, Range pixels,
                       const float* factors, StagedRows to, float* scales, float* scratch) {
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel, to.data += to.row_bytes) {
    Vector largest = Splat(0);
    int channels = 0;
    for (const FeatureMap& map : maps) {
      const std::byte* from = map.Bytes(image, pixel);
      largest = hn::Max(
          largest,
          map.storage == Storage::kFloat
              ? Smooth<Storage::kFloat>(from, map.channels, factors + channels, scratch + channels)
              : Smooth<Storage::kBf16>(from, map.channels, factors + channels, scratch + channels));
      channels += map.channels;
    }
    const float scale = *scales++ = quant::ScaleOf({}, hn::ReduceMax(kFloats, largest));
    const Coder coder(Splat(1 / scale), hn::Set(kInts, 128));
    int done = 0;
    for (; to.words == Words::kByteQuad && done + 4 * kLanes <= channels; done += 4 * kLanes) {
      Quad values;
      LY_UNROLL for (int i = 0; i < 4; ++i) values[i] =
          hn::LoadU(kFloats, scratch + done + i * kLanes);
      StoreBytes(values, coder, to.data + done, kLanes, 4, WholeVector{});
    }
    if (done == channels) continue;
    ForEachVector(channels - done, [&](int c, auto access) LY_INLINE_LAMBDA {
      const Vector value = access.Load(scratch + done + c);
      to.words == Words::kByteQuad
          ? StoreWords<Words::kByteQuad>(value, coder, to.data, done + c, access)
          : StoreWords<Words::kInt16Pair>(value, coder, to.data, done + c, access);
    });
  }
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
