#include "kernels/resize/cpu/resize.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/resize/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/cpu/resize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The horizontal pass gives each output pixel a 16-byte block of four lanes: three channels and a
// spare. One load fetches the four input pixels of a group of taps.
constexpr int kBlockLanes = 4;
constexpr int kGroupTaps = 4;
constexpr int kMaxLanes = 16;
constexpr hn::CappedTag<int32_t, kMaxLanes> d32;
constexpr hn::Repartition<uint8_t, decltype(d32)> d8;
using Ints = hn::Vec<decltype(d32)>;

// Scratch rows have this much room past their end, so that they need no tail loops.
constexpr int kSlack = 64;

struct Job {
  ResizeSource source;
  ResizeTarget target;
  ResizePlan plan;
  // The horizontal taps again, padded to whole vectors and groups.
  int groups = 0;
  std::vector<int> offsets;      // [pixel]: the first tap's byte.
  std::vector<int32_t> weights;  // [vector][group][pixel in vector][tap in group]

  int target_values() const { return 3 * target.width; }
  int source_bytes() const { return source.width * source.pixel_bytes; }
  const uint8_t* SourceRow(int y) const { return source.data + y * source.row_bytes; }
  int RowOfTap(int y, int tap) const {
    return std::clamp(plan.vertical.first[y] + tap, 0, source.height - 1);
  }
};

void PackHorizontalTaps(Job& job) {
  const Taps& taps = job.plan.horizontal;
  const int lanes = static_cast<int>(hn::Lanes(d32)), pixels = lanes / kBlockLanes;
  const int vectors = hwy::DivCeil(job.target.width, pixels);
  job.groups = hwy::DivCeil(taps.count, kGroupTaps);
  job.offsets.assign(vectors * pixels, 0);
  job.weights.assign(int64_t{vectors} * job.groups * lanes, 0);
  for (int x = 0; x < job.target.width; ++x) {
    job.offsets[x] = taps.first[x] * job.source.pixel_bytes;
    int32_t* block =
        &job.weights[int64_t{x / pixels} * job.groups * lanes + x % pixels * kBlockLanes];
    for (int tap = 0; tap < taps.count; ++tap) {
      block[tap / kGroupTaps * lanes + tap % kGroupTaps] = taps.WeightsOf(x)[tap];
    }
  }
}

template <class D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const uint8_t* bytes, const int* offsets) {
  if constexpr (HWY_MAX_LANES_D(D) == 16) {
    return hn::LoadU(d, bytes + *offsets);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, bytes, offsets + hn::Lanes(half) / 16),
                       LoadBlocks(half, bytes, offsets));
  }
}

// The shuffle that widens the channels of a block's pixel number `tap` to a lane each.
Ints ChannelPicker(const ResizeSource& source, int tap) {
  constexpr int32_t kZeroUpperBytes = ~0xFF;
  const auto lane = [&](int channel) {
    return kZeroUpperBytes | (tap * source.pixel_bytes + source.channels[channel]);
  };
  return hn::Dup128VecFromValues(d32, lane(0), lane(1), lane(2), -1);
}

template <int kTap>
HWY_INLINE Ints WeighTap(Ints blocks, Ints picker, Ints weights) {
  return hn::Mul(hn::TableLookupBytesOr0(blocks, picker), hn::Broadcast<kTap>(weights));
}

alignas(64) constexpr int32_t kChannelLanes[kMaxLanes] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};

// T is uint8_t for Pillow, and int16_t for OpenCV. Both rows must be scratch rows.
template <class T>
void ResizeAcross(const Job& job, const uint8_t* row, T* HWY_RESTRICT out) {
  constexpr bool kPillow = sizeof(T) == 1;
  const hn::Rebind<T, decltype(d32)> narrow;
  const int lanes = static_cast<int>(hn::Lanes(d32)), pixels = lanes / kBlockLanes;
  const Ints pick0 = ChannelPicker(job.source, 0), pick1 = ChannelPicker(job.source, 1),
             pick2 = ChannelPicker(job.source, 2), pick3 = ChannelPicker(job.source, 3);
  const auto drop_spares =
      hn::IndicesFromVec(d32, hn::Min(hn::Load(d32, kChannelLanes), hn::Set(d32, lanes - 1)));
  const int groups = kPillow ? job.groups : 1, group_bytes = kGroupTaps * job.source.pixel_bytes;
  const int32_t* weights = job.weights.data();
  const int* const end = job.offsets.data() + job.offsets.size();
  for (const int* offsets = job.offsets.data(); offsets != end; offsets += pixels) {
    Ints sum = hn::Set(d32, kPillow ? 1 << (kPillowWeightBits - 1) : 0);
    for (int group = 0; group < groups; ++group, weights += lanes) {
      const Ints in = hn::BitCast(d32, LoadBlocks(d8, row + group * group_bytes, offsets));
      const Ints w = hn::LoadU(d32, weights);
      sum = hn::Add(sum, hn::Add(WeighTap<0>(in, pick0, w), WeighTap<1>(in, pick1, w)));
      if constexpr (kPillow) {
        sum = hn::Add(sum, hn::Add(WeighTap<2>(in, pick2, w), WeighTap<3>(in, pick3, w)));
      }
    }
    sum = hn::ShiftRight<(kPillow ? kPillowWeightBits : kOpenCvDroppedBits)>(sum);
    hn::StoreU(hn::DemoteTo(narrow, hn::TableLookupLanes(sum, drop_spares)), narrow, out);
    out += 3 * pixels;
  }
}

template <class T>
HWY_INLINE Ints LoadWide(const T* values) {
  return hn::PromoteTo(d32, hn::LoadU(hn::Rebind<T, decltype(d32)>(), values));
}

// One vector of Pillow's vertical pass.
HWY_INLINE Ints BlendDown(const uint8_t* const* rows, const int32_t* weights, int taps, int at) {
  Ints sum = hn::Set(d32, 1 << (kPillowWeightBits - 1));
  for (int tap = 0; tap < taps; ++tap) {
    sum = hn::MulAdd(LoadWide(rows[tap] + at), hn::Set(d32, weights[tap]), sum);
  }
  return hn::Min(hn::ShiftRight<kPillowWeightBits>(sum), hn::Set(d32, 255));
}

// One vector of OpenCV's.
HWY_INLINE Ints BlendDown(const int16_t* const* rows, const int32_t* weights, int, int at) {
  const Ints upper = hn::ShiftRight<16>(hn::Mul(LoadWide(rows[0] + at), hn::Set(d32, weights[0])));
  const Ints lower = hn::ShiftRight<16>(hn::Mul(LoadWide(rows[1] + at), hn::Set(d32, weights[1])));
  return hn::ShiftRight<2>(hn::Add(hn::Add(upper, lower), hn::Set(d32, 2)));
}

// Fills row `y` of the target with `values(at)`.
template <class Values>
HWY_INLINE void StoreRow(const Job& job, int y, Values values) {
  const hn::RebindToFloat<decltype(d32)> d;
  const int lanes = static_cast<int>(hn::Lanes(d)), count = job.target_values();
  // Multiplying by 1/255 would change the last bit of half the values.
  const auto divisor = hn::Set(d, job.target.divisor);
  float* HWY_RESTRICT out = job.target.data + y * job.target.row_floats;
  int at = 0;
  for (; at + lanes <= count; at += lanes) {
    hn::StoreU(hn::Div(hn::ConvertTo(d, values(at)), divisor), d, out + at);
  }
  hn::StoreN(hn::Div(hn::ConvertTo(d, values(at)), divisor), d, out + at, count - at);
}

template <class T>
T* Grown(std::vector<T>& scratch, int64_t size) {
  if (std::ssize(scratch) < size) scratch.resize(size);
  return scratch.data();
}

// Taps with no weight reach up to a whole window past the end of a row.
int64_t SourceScratchBytes(const Job& job) {
  return job.source_bytes() + int64_t{job.groups} * kGroupTaps * job.source.pixel_bytes + kSlack;
}

// Keeps a ring of rows that have been resized across, so that the passes meet in the cache.
template <class T>
void ResizeBandAcrossFirst(const Job& job, int begin, int end) {
  thread_local std::vector<uint8_t> row_scratch;
  thread_local std::vector<T> ring_scratch;
  thread_local std::vector<const T*> window_scratch;
  const int taps = job.plan.vertical.count;
  const int64_t pitch = job.target_values() + kSlack;
  uint8_t* const row = Grown(row_scratch, SourceScratchBytes(job));
  T* const ring = Grown(ring_scratch, taps * pitch);
  const T** const window = Grown(window_scratch, taps);
  for (int y = begin, newest = -1; y < end; ++y) {
    for (int tap = 0; tap < taps; ++tap) {
      const int source_y = job.RowOfTap(y, tap);
      T* const slot = ring + source_y % taps * pitch;
      if (source_y > newest) {
        std::memcpy(row, job.SourceRow(source_y), job.source_bytes());
        ResizeAcross(job, row, slot);
        newest = source_y;
      }
      window[tap] = slot;
    }
    const int32_t* weights = job.plan.vertical.WeightsOf(y);
    StoreRow(job, y, [=](int at) HWY_ATTR { return BlendDown(window, weights, taps, at); });
  }
}

void ResizeBandDownFirst(const Job& job, int begin, int end) {
  thread_local std::vector<uint8_t> row_scratch, resized_scratch, tail_scratch;
  thread_local std::vector<const uint8_t*> window_scratch;
  const hn::Rebind<uint8_t, decltype(d32)> narrow;
  const int taps = job.plan.vertical.count, lanes = static_cast<int>(hn::Lanes(d32));
  const int tail = job.source_bytes() % lanes, body = job.source_bytes() - tail;
  uint8_t* const row = Grown(row_scratch, SourceScratchBytes(job));
  uint8_t* const resized = Grown(resized_scratch, job.target_values() + kSlack);
  uint8_t* const tails = Grown(tail_scratch, int64_t{taps} * lanes);
  const uint8_t** const window = Grown(window_scratch, taps);
  for (int y = begin; y < end; ++y) {
    const int32_t* weights = job.plan.vertical.WeightsOf(y);
    for (int tap = 0; tap < taps; ++tap) window[tap] = job.SourceRow(job.RowOfTap(y, tap));
    for (int at = 0; at < body; at += lanes) {
      hn::StoreU(hn::DemoteTo(narrow, BlendDown(window, weights, taps, at)), narrow, row + at);
    }
    // The caller's rows have no slack, so their last bytes are blended from a copy.
    for (int tap = 0; tap < taps; ++tap) {
      std::memcpy(tails + tap * lanes, window[tap] + body, tail);
      window[tap] = tails + tap * lanes;
    }
    hn::StoreU(hn::DemoteTo(narrow, BlendDown(window, weights, taps, 0)), narrow, row + body);
    ResizeAcross(job, row, resized);
    StoreRow(job, y, [=](int at) HWY_ATTR { return LoadWide(resized + at); });
  }
}

void ResizeInBands(ResizeFilter filter, const ResizeSource& source, const ResizeTarget& target,
                   ThreadPool& pool) {
  thread_local Job callers_job;
  Job& job = callers_job;  // Workers must not see their own.
  job.source = source;
  job.target = target;
  PlanResize(filter, source, target, job.plan);
  PackHorizontalTaps(job);
  const auto resize_band = job.plan.vertical_first ? ResizeBandDownFirst
                           : filter == ResizeFilter::kPillowBilinear
                               ? ResizeBandAcrossFirst<uint8_t>
                               : ResizeBandAcrossFirst<int16_t>;
  // Several bands a thread, since a worker may wake late; few, since each repeats a window of rows.
  const int64_t bands = std::min(4 * pool.threads(), target.height);
  pool.ParallelFor(bands, [&](int64_t band) {
    resize_band(job, static_cast<int>(target.height * band / bands),
                static_cast<int>(target.height * (band + 1) / bands));
  });
}

}  // namespace
}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(ResizeInBands);

void VectorResize(const ResizeArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(ResizeInBands)(args.filter, args.source, args.target, pool);
}

}  // namespace libreyolo::kernels
#endif
