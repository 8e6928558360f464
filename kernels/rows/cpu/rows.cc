#include "kernels/rows/cpu/rows.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows/cpu/rows.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/softmax-inl.h"
#include "kernels/common/storage-inl.h"
#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// The lanes' totals of `term(offset, access)` over [0, length), without overlap.
template <class Term>
HWY_INLINE Vector SumOver(int length, Term term) {
  Vector even = Splat(0), odd = Splat(0);
  int i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    even = hn::Add(even, term(i, WholeVector{}));
    odd = hn::Add(odd, term(i + kLanes, WholeVector{}));
  }
  if (i + kLanes <= length) {
    even = hn::Add(even, term(i, WholeVector{}));
    i += kLanes;
  }
  if (const size_t rest = length - i) {
    odd = hn::Add(odd, hn::IfThenElseZero(hn::FirstN(kFloats, rest), term(i, PartialVector{rest})));
  }
  return hn::SumOfLanes(kFloats, hn::Add(even, odd));
}

// In every lane. It may or may not be NaN if an element is.
HWY_INLINE Vector Largest(const float* x, int length) {
  Vector largest = hn::LoadNOr(Splat(-INFINITY), kFloats, x, length);
  for (int i = kLanes; i < length; i += kLanes) {
    largest = hn::Max(largest, hn::LoadU(kFloats, x + std::min(i, length - kLanes)));
  }
  return hn::MaxOfLanes(kFloats, largest);
}

HWY_INLINE void Max(const RowArgs& args, const float* x, float* out) {
  auto nan = hn::MaskFalse(kFloats);
  ForEachVector(args.length, [&](int i, auto access) LY_INLINE_LAMBDA {
    nan = hn::Or(nan, hn::IsNaN(access.Load(x + i)));
  });
  *out = hn::AllFalse(kFloats, nan) ? hn::GetLane(Largest(x, args.length)) : NAN;
}

HWY_INLINE void Sum(const RowArgs& args, const float* x, float* out) {
  *out = hn::GetLane(SumOver(
      args.length, [&](int i, auto access) LY_INLINE_LAMBDA { return access.Load(x + i); }));
}

// Reading back a masked store stalls, so the weights wait in `scratch`, in whole vectors.
HWY_INLINE void Softmax(const RowArgs& args, const float* x, float* out, float* scratch) {
  const int length = args.length;
  const Vector largest = Largest(x, length);
  const Vector total = SumOver(length, [&](int i, auto access) LY_INLINE_LAMBDA {
    const Vector weight = ExpOfNonPositive(hn::Sub(access.Load(x + i), largest));
    hn::Store(weight, kFloats, scratch + i);
    return weight;
  });
  const Vector factor = hn::Div(Splat(1), total);
  const auto result = [&](int i) LY_INLINE_LAMBDA {
    return hn::Mul(hn::Load(kFloats, scratch + i), factor);
  };
  int i = 0;
  for (; i + kLanes <= length; i += kLanes) hn::StoreU(result(i), kFloats, out + i);
  if (i < length) hn::StoreN(result(i), kFloats, out + i, length - i);
}

template <bool kCentred, class T>
HWY_INLINE void Normalize(const RowArgs& args, const float* x, T* out) {
  const Vector share = Splat(1.0f / static_cast<float>(args.length));
  const auto mean_of = [&](auto term)
                           LY_INLINE_LAMBDA { return hn::Mul(SumOver(args.length, term), share); };
  // The mean is kept in two parts, since one far from zero would be rounded too coarsely.
  const Vector first = Splat(kCentred ? x[0] : 0);
  const Vector rest = !kCentred ? Splat(0) : mean_of([&](int i, auto access) LY_INLINE_LAMBDA {
    return hn::Sub(access.Load(x + i), first);
  });
  const auto centred = [&](int i, auto access) LY_INLINE_LAMBDA {
    return kCentred ? hn::Sub(hn::Sub(access.Load(x + i), first), rest) : access.Load(x + i);
  };
  const Vector variance = mean_of([&](int i, auto access) LY_INLINE_LAMBDA {
    return hn::Mul(centred(i, access), centred(i, access));
  });
  const Vector factor = Splat(1 / __builtin_sqrtf(hn::GetLane(variance) + args.eps));
  ForEachVector(args.length, [&](int i, auto access) LY_INLINE_LAMBDA {
    Vector result = hn::Mul(centred(i, access), factor);
    if (args.weight) result = hn::Mul(result, access.Load(args.weight + i));
    if (args.bias) result = hn::Add(result, access.Load(args.bias + i));
    std::is_same_v<T, float> ? StoreLanes(result, out, i, access)
                             : StoreBf16(result, out, i, access);
  });
}

// Writes integers that are ordered as top-k orders floats, and pads them with INT_MIN, which no
// float is given.
HWY_INLINE void WriteRanks(const float* x, int length, int32_t* ranks) {
  for (int i = 0; i < length; i += kLanes) {
    const size_t lanes = std::min(kLanes, length - i);
    const Vector value = hn::LoadN(kFloats, x + i, lanes);
    const IntVector size = hn::BitCast(kInts, hn::Abs(value));
    IntVector rank = hn::IfNegativeThenElse(hn::BitCast(kInts, value), hn::Neg(size), size);
    rank = hn::IfThenElse(hn::RebindMask(kInts, hn::IsNaN(value)), hn::Set(kInts, INT_MAX), rank);
    rank = hn::IfThenElse(hn::FirstN(kInts, lanes), rank, hn::Set(kInts, INT_MIN));
    hn::Store(rank, kInts, ranks + i);
  }
}

// Returns the index of the first of the highest ranks, and strikes it out.
HWY_INLINE int TakeHighest(int32_t* ranks, int length) {
  IntVector highest = hn::Set(kInts, INT_MIN), place = hn::Zero(kInts);
  for (int i = 0; i < length; i += kLanes) {
    const IntVector rank = hn::Load(kInts, ranks + i);
    place = hn::IfThenElse(hn::Gt(rank, highest), hn::Iota(kInts, i), place);
    highest = hn::Max(highest, rank);
  }
  const auto best = hn::Eq(highest, hn::MaxOfLanes(kInts, highest));
  place = hn::MinOfLanes(kInts, hn::IfThenElse(best, place, hn::Set(kInts, INT_MAX)));
  for (int i = 0; i < length; i += kLanes) {
    const auto taken = hn::Eq(hn::Iota(kInts, i), place);
    hn::Store(hn::IfThenElse(taken, hn::Set(kInts, INT_MIN), hn::Load(kInts, ranks + i)), kInts,
              ranks + i);
  }
  return hn::GetLane(place);
}

// Returns a rank that at least k reach, and that fewer than k exceed unless few more reach it.
int32_t Threshold(const int32_t* ranks, int length, int k) {
  int64_t low = int64_t{INT_MIN} + 1, high = INT_MAX;
  while (low < high) {
    const int64_t middle = (low + high + 1) >> 1;
    const IntVector bar = hn::Set(kInts, static_cast<int32_t>(middle - 1));
    int reached = 0;
    for (int i = 0; i < length; i += kLanes) {
      reached += hn::CountTrue(kInts, hn::Gt(hn::Load(kInts, ranks + i), bar));
    }
    if (reached >= k && reached - k <= k / 4) return static_cast<int32_t>(middle);
    reached >= k ? low = middle : high = middle - 1;
  }
  return static_cast<int32_t>(low);
}

HWY_INLINE void Top(const RowArgs& args, const float* x, float* out, float* scratch) {
  constexpr int kFew = 8;  // Up to here, a pass for each beats sorting.
  const int length = args.length, k = args.k;
  int32_t* const ranks = reinterpret_cast<int32_t*>(scratch);
  WriteRanks(x, length, ranks);
  const auto give = [&](int index) {
    *out++ = args.function == RowFunction::kTopValues ? x[index] : static_cast<float>(index);
  };
  if (k <= kFew) {
    for (int i = 0; i < k; ++i) give(TakeHighest(ranks, length));
    return;
  }
  const int32_t threshold = Threshold(ranks, length, k);
  int32_t *const chosen = ranks + RoundUp(length, kLanes), *end = chosen;
  for (int i = 0, equal = 0; i < length; ++i) {
    if (ranks[i] > threshold || (ranks[i] == threshold && equal++ < k)) *end++ = i;
  }
  std::sort(chosen, end,
            [&](int a, int b) { return ranks[a] != ranks[b] ? ranks[a] > ranks[b] : a < b; });
  std::for_each(chosen, chosen + k, give);
}

void DoRows(const RowArgs args, Range rows) {
  float* const scratch = ThreadScratch(2 * RoundUp<int64_t>(args.length, kLanes));
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* x = args.input + row * args.input_stride;
    float* out = args.output + row * args.output_stride;
    switch (args.function) {
      case RowFunction::kSoftmax:
        Softmax(args, x, out, scratch);
        break;
      case RowFunction::kLayerNorm:
        Normalize<true>(args, x, out);
        break;
      case RowFunction::kRmsNorm:
        Normalize<false>(args, x, out);
        break;
      case RowFunction::kMax:
        Max(args, x, out);
        break;
      case RowFunction::kSum:
        Sum(args, x, out);
        break;
      case RowFunction::kTopValues:
      case RowFunction::kTopIndices:
        Top(args, x, out, scratch);
        break;
    }
  }
}

void NormalizeToBf16(const RowArgs args, uint16_t* output, Range rows) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* x = args.input + row * args.input_stride;
    uint16_t* out = output + row * args.output_stride;
    args.function == RowFunction::kLayerNorm ? Normalize<true>(args, x, out)
                                             : Normalize<false>(args, x, out);
  }
}

}  // namespace

// `bf16_output`, unless it is null, stands for that of `args`.
void AllRows(const RowArgs& args, uint16_t* bf16_output, ThreadPool& pool) {
  constexpr int kTaskFloats = 8192, kRowCost = 64;  // A row costs as much as this many more floats.
  if (args.rows == 0) return;
  const Blocks blocks(args.rows, 1, 1 + kTaskFloats / (args.length + kRowCost), pool.threads());
  pool.ParallelFor(blocks.count(), [&](int64_t task) {
    bf16_output ? NormalizeToBf16(args, bf16_output, blocks[task]) : DoRows(args, blocks[task]);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(AllRows);

void VectorRows(const RowArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(AllRows)(args, nullptr, pool);
}

void VectorBf16Norm(const Bf16NormArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(AllRows)(args.norm, args.output, pool);
}

}  // namespace libreyolo::kernels
#endif
