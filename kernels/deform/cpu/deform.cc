#include "kernels/deform/cpu/deform.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deform/cpu/deform.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;
constexpr Integers kIntegers;
constexpr int kCorners = 4;  // A sample's top left, top right, bottom left, bottom right.

// The two pixels that samples fall between along one axis. One that is outside the level is moved
// inside and gets no share, so no location, however wild, leads to a read outside.
struct Axis {
  IntegerVector pixel[2];
  Vector share[2], slope[2];
};

HWY_INLINE IntegerVector Inside(Vector pixel, Vector last) {
  return hn::ConvertInRangeTo(kIntegers,
                              hn::IfThenElseZero(hn::Gt(pixel, Splat(0)), hn::Min(pixel, last)));
}

HWY_INLINE Axis Locate(Sampling sampling, Vector location, Vector size) {
  const Vector zero = Splat(0), one = Splat(1), last = hn::Sub(size, one);
  const Vector scaled = hn::Mul(location, size);
  if (sampling == Sampling::kDiscrete) {
    const IntegerVector pixel = Inside(hn::Add(scaled, Splat(0.5f)), last);
    return {{pixel, pixel}, {KeepingNan(location, one), zero}, {zero, zero}};
  }
  const Vector position = hn::Sub(scaled, Splat(0.5f));
  const Vector before = hn::Floor(position), fraction = hn::Sub(position, before);
  Axis axis;
  LY_UNROLL for (int i = 0; i < 2; ++i) {
    const Vector pixel = i ? hn::Add(before, one) : before;
    const auto outside = hn::Or(hn::Lt(pixel, zero), hn::Gt(pixel, last));  // NaN is not.
    axis.pixel[i] = Inside(pixel, last);
    axis.share[i] = hn::IfThenZeroElse(outside, i ? fraction : hn::Sub(one, fraction));
    axis.slope[i] = hn::IfThenZeroElse(outside, i ? size : hn::Neg(size));
  }
  return axis;
}

// The samples of one query in some heads, as arrays in this thread's scratch memory.
class Samples {
 public:
  Samples(const DeformArgs& args, Range heads, int extra_floats_each)
      : args_(args),
        heads_(heads),
        points_(args.shape.points()),
        count_(heads.size() * points_),
        padded_(RoundUp(count_, kLanes)),
        memory_(ThreadScratch(padded_ * (kArrays + extra_floats_each))) {
    std::fill_n(floats(kWidths), 2 * padded_, 1);
    std::fill_n(integers(kStarts), padded_, 0);
    int sample = 0;
    for (int head = heads.begin; head < heads.end; ++head) {
      int start = 0;
      for (const auto [height, width, points] : args.shape.levels) {
        for (const int end = sample + points; sample < end; ++sample) {
          floats(kWidths)[sample] = static_cast<float>(width);
          floats(kHeights)[sample] = static_cast<float>(height);
          integers(kStarts)[sample] = start;
        }
        start += height * width;
      }
    }
  }

  int points() const { return points_; }
  int count() const { return count_; }
  int64_t padded() const { return padded_; }
  // Each [kCorners][padded()].
  const int32_t* tokens() const { return integers(kOffsets); }
  const float* factors() const { return floats(kFactors); }
  float* extra() const { return floats(kArrays); }

  // Where the samples of a query, counted through the batch, begin in the weights.
  int64_t First(int64_t query) const {
    return (query * args_.shape.heads + heads_.begin) * points_;
  }

  // Calls `visit(sample, lanes, weight, x, y)` for each vector of a query's samples.
  template <class Visit>
  HWY_INLINE void ForEach(int64_t query, Visit visit) const {
    const float* locations = args_.locations + 2 * First(query);
    const float* weights = args_.weights + First(query);
    for (int i = 0; i < count_; i += kLanes) {
      const int lanes = std::min(kLanes, count_ - i);
      const Vector low = hn::LoadN(kFloats, locations + 2 * i, 2 * lanes);
      const Vector high = 2 * lanes > kLanes
                              ? hn::LoadN(kFloats, locations + 2 * i + kLanes, 2 * lanes - kLanes)
                              : Splat(0);
      const Sampling sampling = args_.shape.sampling;
      visit(i, lanes, hn::LoadN(kFloats, weights + i, lanes),
            Locate(sampling, hn::ConcatEven(kFloats, high, low), Load(kWidths, i)),
            Locate(sampling, hn::ConcatOdd(kFloats, high, low), Load(kHeights, i)));
    }
  }

  // Fills tokens(), each times `token_step`, and factors(): the weight times the corner's share.
  // Those of a NaN location are NaN or zero.
  HWY_INLINE void Find(int64_t query, int token_step, bool keep_nan) const {
    ForEach(query, [&](int i, int, Vector weight, const Axis& x, const Axis& y) LY_INLINE_LAMBDA {
      const IntegerVector step = hn::Set(kIntegers, token_step);
      const IntegerVector width = hn::ConvertInRangeTo(kIntegers, Load(kWidths, i));
      const IntegerVector start = hn::Load(kIntegers, integers(kStarts) + i);
      LY_UNROLL for (int corner = 0; corner < kCorners; ++corner) {
        const IntegerVector row = hn::Add(start, hn::Mul(y.pixel[corner / 2], width));
        hn::Store(hn::Add(hn::Mul(row, step), hn::Mul(x.pixel[corner % 2], step)), kIntegers,
                  integers(kOffsets + corner) + i);
        Vector factor = hn::Mul(hn::Mul(weight, y.share[corner / 2]), x.share[corner % 2]);
        if (!keep_nan) factor = hn::IfThenZeroElse(hn::IsEitherNaN(x.share[0], y.share[0]), factor);
        hn::Store(factor, kFloats, floats(kFactors + corner) + i);
      }
    });
  }

 private:
  enum { kWidths, kHeights, kStarts, kOffsets, kFactors = kOffsets + 4, kArrays = kFactors + 4 };

  float* floats(int array) const { return memory_ + array * padded_; }
  int32_t* integers(int array) const { return reinterpret_cast<int32_t*>(floats(array)); }
  HWY_INLINE Vector Load(int array, int i) const { return hn::Load(kFloats, floats(array) + i); }

  const DeformArgs& args_;
  const Range heads_;
  const int points_, count_;
  const int64_t padded_;
  float* const memory_;
};

void SampleQueries(const DeformArgs& args, int64_t image, Range heads, Range queries) {
  const Samples samples(args, heads, 0);
  const int depth = args.shape.depth, points = samples.points();
  const int64_t padded = samples.padded();
  for (int q = queries.begin; q < queries.end; ++q) {
    const int64_t query = image * args.shape.queries + q;
    samples.Find(query, static_cast<int>(args.value.token_stride), /*keep_nan=*/true);
    const int32_t* offsets = samples.tokens();
    const float* factors = samples.factors();
    for (int head = heads.begin; head < heads.end; ++head, offsets += points, factors += points) {
      const float* value = args.value.At(image, 0, head);
      float* out = args.output + (query * args.shape.heads + head) * depth;
      ForEachVector(depth, [&](int channel, auto access) LY_INLINE_LAMBDA {
        Vector sums[kCorners] = {Splat(0), Splat(0), Splat(0), Splat(0)};
        for (int point = 0; point < points; ++point) {
          LY_UNROLL for (int corner = 0; corner < kCorners; ++corner) {
            const int64_t i = corner * padded + point;
            sums[corner] = hn::MulAdd(Splat(factors[i]), access.Load(value + channel + offsets[i]),
                                      sums[corner]);
          }
        }
        access.Store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), out + channel);
      });
    }
  }
}

// Lane i of the result is the sum of the lanes of vector i, if kCount is kLanes.
template <int kCount = kLanes>
HWY_INLINE Vector SumEach(const float* vectors) {
  if constexpr (kCount == 1) {
    return hn::Load(kFloats, vectors);
  } else {
    const Vector low = SumEach<kCount / 2>(vectors);
    const Vector high = SumEach<kCount / 2>(vectors + kCount / 2 * kLanes);
    return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
}

// Adds to the value gradient, and leaves in extra() a vector for each corner of each sample, whose
// lanes sum to the dot product of the corner's value and the output gradient.
HWY_INLINE void Scatter(const DeformBackwardArgs& args, const Samples& samples, int64_t image,
                        int64_t query, Range heads) {
  const DeformShape& shape = args.forward.shape;
  const int depth = shape.depth, points = samples.points();
  const int64_t padded = samples.padded(), value_step = args.forward.value.token_stride;
  const Heads gradient = Heads::Dense(args.value_gradient, shape.tokens, shape.heads, depth);
  const int32_t* const tokens = samples.tokens();
  const float* const factors = samples.factors();
  float* const products = samples.extra();
  for (int head = heads.begin, first = 0; head < heads.end; ++head, first += points) {
    const auto scatter = [&](int channel, auto access) LY_INLINE_LAMBDA {
      const float* value = args.forward.value.At(image, 0, head) + channel;
      float* sums = gradient.At(image, 0, head) + channel;
      const Vector incoming =
          access.Load(args.output_gradient + (query * shape.heads + head) * depth + channel);
      for (int sample = first; sample < first + points; ++sample) {
        LY_UNROLL for (int corner = 0; corner < kCorners; ++corner) {
          const int64_t i = corner * padded + sample, token = tokens[i];
          float *sum = sums + token * gradient.token_stride, *product = products + i * kLanes;
          access.Store(hn::MulAdd(Splat(factors[i]), incoming, access.Load(sum)), sum);
          const Vector so_far = channel == 0 ? Splat(0) : hn::Load(kFloats, product);
          hn::Store(hn::MulAdd(access.Load(value + token * value_step), incoming, so_far), kFloats,
                    product);
        }
      }
    };
    int channel = 0;
    for (; channel + kLanes <= depth; channel += kLanes) scatter(channel, WholeVector{});
    if (channel < depth || depth == 0) {
      scatter(channel, PartialVector{static_cast<size_t>(depth - channel)});
    }
  }
}

// Gives the gradients of the weights and locations, from what Scatter left.
HWY_INLINE void Differentiate(const DeformBackwardArgs& args, const Samples& samples,
                              int64_t query) {
  float* const weight_gradient = args.weight_gradient + samples.First(query);
  float* const location_gradient = args.location_gradient + 2 * samples.First(query);
  samples.ForEach(query, [&](int i, int lanes, Vector weight, const Axis& x,
                             const Axis& y) LY_INLINE_LAMBDA {
    const Vector nan_or_zero = hn::Mul(hn::Add(x.share[0], y.share[0]), Splat(0));
    Vector by_weight = nan_or_zero, by_x = nan_or_zero, by_y = nan_or_zero;
    for (int row = 0; row < 2; ++row) {
      const float* products = samples.extra() + (2 * row * samples.padded() + i) * kLanes;
      const Vector left = SumEach(products), right = SumEach(products + samples.padded() * kLanes);
      const Vector along = hn::MulAdd(x.share[0], left, hn::Mul(x.share[1], right));
      const Vector rise = hn::MulAdd(x.slope[0], left, hn::Mul(x.slope[1], right));
      by_weight = hn::MulAdd(y.share[row], along, by_weight);
      by_x = hn::MulAdd(y.share[row], rise, by_x);
      by_y = hn::MulAdd(y.slope[row], along, by_y);
    }
    by_x = hn::Mul(by_x, weight);
    by_y = hn::Mul(by_y, weight);
    hn::StoreN(by_weight, kFloats, weight_gradient + i, lanes);
    hn::StoreN(hn::InterleaveWholeLower(kFloats, by_x, by_y), kFloats, location_gradient + 2 * i,
               2 * lanes);
    if (2 * lanes > kLanes) {
      hn::StoreN(hn::InterleaveWholeUpper(kFloats, by_x, by_y), kFloats,
                 location_gradient + 2 * i + kLanes, 2 * lanes - kLanes);
    }
  });
}

void BackwardOfHeads(const DeformBackwardArgs& args, int64_t image, Range heads) {
  const DeformShape& shape = args.forward.shape;
  const Heads gradient = Heads::Dense(args.value_gradient, shape.tokens, shape.heads, shape.depth);
  for (int token = 0; token < shape.tokens; ++token) {
    float* const row = gradient.At(image, token, heads.begin);
    ForEachVector(heads.size() * shape.depth,
                  [&](int i, auto access) LY_INLINE_LAMBDA { access.Store(Splat(0), row + i); });
  }
  const Samples samples(args.forward, heads, kCorners * kLanes);
  for (int q = 0; q < shape.queries; ++q) {
    const int64_t query = image * shape.queries + q;
    samples.Find(query, 1, /*keep_nan=*/false);
    Scatter(args, samples, image, query, heads);
    Differentiate(args, samples, query);
  }
}

}  // namespace

void Forward(const DeformArgs& args, ThreadPool& pool) {
  constexpr int kTaskQueries = 32;
  const DeformShape& shape = args.shape;
  if (shape.queries == 0) return;
  const Blocks blocks(shape.queries, 1, kTaskQueries, pool.threads());
  pool.ParallelFor(int64_t{shape.batch} * blocks.count(), [&](int64_t task) {
    SampleQueries(args, task / blocks.count(), {0, shape.heads}, blocks[task % blocks.count()]);
  });
}

void Backward(const DeformBackwardArgs& args, ThreadPool& pool) {
  const DeformShape& shape = args.forward.shape;
  if (shape.batch == 0 || shape.heads == 0) return;
  const Blocks groups(shape.heads, 1, shape.heads, DivideUp(pool.threads(), shape.batch));
  pool.ParallelFor(int64_t{shape.batch} * groups.count(), [&](int64_t task) {
    BackwardOfHeads(args, task / groups.count(), groups[task % groups.count()]);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(Forward);
HWY_EXPORT(Backward);

void VectorDeform(const DeformArgs& args, ThreadPool& pool) {
  ABSL_CHECK_OK(Validate(args));
  HWY_DYNAMIC_DISPATCH(Forward)(args, pool);
}

void VectorDeformBackward(const DeformBackwardArgs& args, ThreadPool& pool) {
  ABSL_CHECK_OK(Validate(args.forward));
  HWY_DYNAMIC_DISPATCH(Backward)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
