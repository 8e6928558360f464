// As in attention.cc, each lane of a vector is one query. Here a word holds two features of a query
// or a key, or one feature of two values, so that both products suit a microkernel for bfloat16.
#include <algorithm>
#include <cfloat>
#include <numbers>

#include "kernels/attention/cpu/attention.h"
#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/cpu/bf16_attention.cc"
#include "hwy/foreach_target.h"

#include "kernels/attention/cpu/transpose-inl.h"
#include "kernels/common/storage-inl.h"
#include "kernels/gemm/gemm-inl.h"
#include "kernels/gemm/staging-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr int kPanelQueries = kMaxPanelVectors * kLanes;
constexpr int kTileKeys = 96;      // A panel's scores for them stay in the first cache.
constexpr int kTaskQueries = 640;  // Their state stays in the second.

// to[column][row] = from[row][column]. The rows of `to` are filled up to a whole vector.
HWY_NOINLINE void Transpose(const float* from, int64_t from_stride, int rows, int columns,
                            float* to, int64_t to_stride) {
  for (int r = 0; r < rows; r += kLanes) {
    for (int c = 0; c < columns; c += kLanes) {
      ForEachColumn(from + r * from_stride + c, from_stride, std::min(kLanes, rows - r),
                    std::min(kLanes, columns - c), [&](int i, Vector column) LY_INLINE_LAMBDA {
                      hn::StoreU(column, kFloats, to + (c + i) * to_stride + r);
                    });
    }
  }
}

// Words whose lower halves are `even` and whose upper ones are `odd`.
HWY_INLINE Vector Paired(Vector even, Vector odd) {
  const auto low = hn::ShiftRight<16>(RoundToBf16(even));
  return hn::BitCast(kFloats, hn::OrAnd(low, RoundToBf16(odd), hn::Set(kUnsigned, 0xFFFF0000)));
}

// For a CPU that has no product of bfloat16. It serves tests and callers of the slot, not plans.
void MultiplyInFloats(const Product& product) {
  const Source& left = product.sources[0];
  const auto halves = [](Vector words) {
    const auto bits = hn::BitCast(kUnsigned, words);
    return std::array{hn::BitCast(kFloats, hn::ShiftLeft<16>(bits)),
                      hn::BitCast(kFloats, hn::And(bits, hn::Set(kUnsigned, 0xFFFF0000)))};
  };
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int c = 0; c < product.width; c += kLanes) {
      float* const out = product.out + row * product.out_row_stride + c;
      Vector sum = product.continues ? hn::LoadU(kFloats, out) : Splat(0);
      for (int64_t i = 0; i < left.depth; ++i) {
        const auto a = halves(Splat(left.data[row * left.row_stride + i]));
        const auto b = halves(hn::LoadU(kFloats, product.weights + i * product.width + c));
        sum = hn::MulAdd(a[1], b[1], hn::MulAdd(a[0], b[0], sum));
      }
      hn::StoreU(sum, kFloats, out);
    }
  }
}

// What a panel carries from one tile of keys to the next, in rows of `width`.
struct QueryPanel {
  Range queries;
  int width;
  float* largest;  // The largest score so far, which weights are relative to.
  float* total;    // The running sum of the softmax weights.
  float* pairs;    // [words], of the queries.
  float* sums;     // [depth], of weighted values.
};

class HeadTask {
 public:
  HeadTask(const Bf16AttentionArgs& args, const Microkernel& microkernel, int image, int head,
           Range queries)
      : narrow_(args),
        args_(args.attention),
        microkernel_(microkernel),
        image_(image),
        head_(head),
        first_query_(queries.begin),
        words_(RoundUp(DivideUp(args_.depth, 2), microkernel.granule)),
        features_(RoundUp(args_.depth, 16)),
        key_stride_(RoundUp(words_, 16)),
        panel_floats_(int64_t{2 + words_ + features_} * kPanelQueries),
        panels_(queries.size(), kLanes, kPanelQueries, 1) {
    const int64_t spare = int64_t{kTileKeys} * std::max({features_, key_stride_, kPanelQueries});
    scores_ = ThreadScratch(kTileKeys * (kPanelQueries + key_stride_ + features_ / 2) + spare +
                            panels_.count() * panel_floats_);
    keys_ = scores_ + kTileKeys * kPanelQueries;
    values_ = keys_ + kTileKeys * key_stride_;
    spare_ = values_ + features_ * kPairs;
    panel_memory_ = spare_ + spare;
  }

  void Run() {
    const ScopedMicrokernel ready(microkernel_);
    for (int i = 0; i < panels_.count(); ++i) Begin(PanelAt(i));
    const Blocks tiles(args_.keys, 2 * microkernel_.granule, kTileKeys, 1);
    for (int tile = 0; tile < tiles.count(); ++tile) {
      const Range keys = tiles[tile];
      StageRows(MapOf(args_.key, narrow_.key), keys, keys_);
      narrow_.value == Storage::kFloat ? StageValues<Storage::kFloat>(keys)
                                       : StageValues<Storage::kBf16>(keys);
      for (int i = 0; i < panels_.count(); ++i) Attend(PanelAt(i), keys);
    }
    for (int i = 0; i < panels_.count(); ++i) End(PanelAt(i));
  }

 private:
  static constexpr int kPairs = kTileKeys / 2;

  FeatureMap MapOf(const Heads& heads, Storage storage) const {
    return HeadAsMap(heads, storage, image_, head_, 0, args_.depth);
  }

  QueryPanel PanelAt(int index) const {
    const Range range = panels_[index];
    const int width = RoundUp(range.size(), kLanes);
    float* const memory = panel_memory_ + index * panel_floats_;
    return {{first_query_ + range.begin, first_query_ + range.end},
            width,
            memory,
            memory + width,
            memory + 2 * width,
            memory + (2 + words_) * width};
  }

  int PairsIn(Range keys) const { return RoundUp(DivideUp(keys.size(), 2), microkernel_.granule); }

  void StageRows(const FeatureMap& map, Range tokens, float* to) const {
    if (2 * words_ > args_.depth) std::fill_n(to, tokens.size() * key_stride_, 0);
    StagePixels(map, 0, tokens, {},
                {Words::kBf16Pair, reinterpret_cast<std::byte*>(to), int64_t{4} * key_stride_});
  }

  // Writes them as [depth][pair of keys].
  template <Storage kFrom>
  void StageValues(Range keys) {
    const FeatureMap map = MapOf(args_.value, kFrom);
    const int filled = DivideUp(keys.size(), 2), pairs = PairsIn(keys);
    for (int pair = 0; pair < filled; ++pair) {
      const int key = keys.begin + 2 * pair;  // A last key alone is repeated, with a weight of 0.
      const std::byte *even = map.Bytes(0, key),
                      *odd = map.Bytes(0, std::min(key + 1, keys.end - 1));
      ForEachVector(args_.depth, [&](int c, auto access) LY_INLINE_LAMBDA {
        access.Store(Paired(LoadValues<kFrom>(even, c, access), LoadValues<kFrom>(odd, c, access)),
                     spare_ + pair * features_ + c);
      });
    }
    std::fill(spare_ + filled * features_, spare_ + pairs * features_, 0);
    Transpose(spare_, features_, pairs, args_.depth, values_, kPairs);
  }

  void Begin(const QueryPanel& panel) {
    StageRows(MapOf(args_.query, narrow_.query), panel.queries, spare_);
    Transpose(spare_, key_stride_, panel.queries.size(), words_, panel.pairs, panel.width);
    std::fill_n(panel.largest, panel.width, -FLT_MAX);  // Finite, for rows that are all hidden.
    std::fill_n(panel.total, panel.width, 0);
  }

  // The scale is applied to the scores later, so the terms are divided by it. False if there are
  // none.
  bool StartFromTerms(const QueryPanel& panel, Range keys) {
    bool any = false;
    for (const ScoreTerm* term : {&args_.bias, &args_.mask}) {
      if (!term->data) continue;
      Transpose(term->At(image_, head_, panel.queries.begin) + keys.begin, term->query_stride,
                panel.queries.size(), keys.size(), spare_, panel.width);
      for (int i = 0; i < keys.size() * panel.width; i += kLanes) {
        const Vector earlier = any ? hn::Load(kFloats, scores_ + i) : Splat(0);
        hn::Store(hn::MulAdd(hn::Load(kFloats, spare_ + i), Splat(1 / args_.scale), earlier),
                  kFloats, scores_ + i);
      }
      any = true;
    }
    return any;
  }

  // Turns the scores into pairs of weights in their place, and shrinks earlier tiles' sums to
  // match.
  template <int kVectors>
  HWY_NOINLINE void Softmax(const QueryPanel panel, Range keys) {
    constexpr int kWidth = kVectors * kLanes;
    float* const scores = scores_;
    const int count = keys.size(), filled = DivideUp(count, 2);
    std::fill(scores + count * kWidth, scores + 2 * filled * kWidth, -INFINITY);
    Vector largest[kVectors], total[kVectors], shrink[kVectors];
    LY_UNROLL for (int v = 0; v < kVectors; ++v) largest[v] =
        hn::Load(kFloats, panel.largest + v * kLanes);
    for (const float* row = scores; row != scores + count * kWidth; row += kWidth) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) largest[v] =
          hn::Max(largest[v], hn::Load(kFloats, row + v * kLanes));
    }
    const Vector factor = Splat(args_.scale * std::numbers::log2e_v<float>);
    const auto weight = [&](const float* row, int v) LY_INLINE_LAMBDA {
      return RoughExp2(hn::Mul(hn::Sub(hn::Load(kFloats, row + v * kLanes), largest[v]), factor));
    };
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      shrink[v] = weight(panel.largest, v);
      total[v] = hn::Mul(hn::Load(kFloats, panel.total + v * kLanes), shrink[v]);
    }
    for (int pair = 0; pair < filled; ++pair) {
      const float* row = scores + 2 * pair * kWidth;
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vector even = weight(row, v), odd = weight(row + kWidth, v);
        total[v] = hn::Add(total[v], hn::Add(even, odd));
        hn::Store(Paired(even, odd), kFloats, scores + pair * kWidth + v * kLanes);
      }
    }
    std::fill(scores + filled * kWidth, scores + PairsIn(keys) * kWidth, 0);
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::Store(largest[v], kFloats, panel.largest + v * kLanes);
      hn::Store(total[v], kFloats, panel.total + v * kLanes);
    }
    if (keys.begin == 0) return;
    for (float *row = panel.sums, *end = row + args_.depth * kWidth; row != end; row += kWidth) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) hn::Store(
          hn::Mul(hn::Load(kFloats, row + v * kLanes), shrink[v]), kFloats, row + v * kLanes);
    }
  }

  void Attend(const QueryPanel& panel, Range keys) {
    const auto multiply = [&](Source left, int rows, const float* right, float* out,
                              bool continues) {
      microkernel_.multiply({.sources = {&left, 1},
                             .rows = rows,
                             .weights = right,
                             .width = panel.width,
                             .out = out,
                             .out_row_stride = panel.width,
                             .continues = continues});
    };
    multiply({keys_, key_stride_, words_}, keys.size(), panel.pairs, scores_,
             StartFromTerms(panel, keys));
    constexpr std::array kByVectors = {&HeadTask::Softmax<1>, &HeadTask::Softmax<2>,
                                       &HeadTask::Softmax<3>, &HeadTask::Softmax<kMaxPanelVectors>};
    (this->*kByVectors[panel.width / kLanes - 1])(panel, keys);
    multiply({values_, kPairs, PairsIn(keys)}, args_.depth, scores_, panel.sums, keys.begin > 0);
  }

  void End(const QueryPanel& panel) {
    Transpose(panel.sums, panel.width, args_.depth, panel.queries.size(), spare_, features_);
    const FeatureMap out = MapOf(args_.output, narrow_.output);
    for (int i = 0; i < panel.queries.size(); ++i) {
      const float total = panel.total[i];
      const Vector factor = Splat(total == 0 ? 0 : 1 / total);
      std::byte* const to = out.Bytes(0, panel.queries.begin + i);
      ForEachVector(args_.depth, [&](int c, auto access) LY_INLINE_LAMBDA {
        const Vector value = hn::Mul(access.Load(spare_ + i * features_ + c), factor);
        out.storage == Storage::kFloat ? StoreLanes(value, to, c, access)
                                       : StoreBf16(value, to, c, access);
      });
    }
  }

  const Bf16AttentionArgs& narrow_;
  const AttentionArgs& args_;
  const Microkernel& microkernel_;
  const int image_, head_, first_query_;
  const int words_;     // The length of a query or a key, with its padding.
  const int features_;  // The depth, in whole tiles.
  const int key_stride_;
  const int64_t panel_floats_;
  const Blocks panels_;
  float *scores_, *keys_, *values_, *spare_, *panel_memory_;
};

}  // namespace

void AttendAllInBf16(const Bf16AttentionArgs& narrow, ThreadPool& pool) {
  const AttentionArgs& args = narrow.attention;
  const int64_t heads = int64_t{args.batch} * args.heads;
  if (heads == 0 || args.queries == 0 || args.depth == 0) return;
  static constexpr Microkernel kInFloats = {"fp32", Words::kBf16Pair, 0, MultiplyInFloats};
  const Microkernel* const found = FindMicrokernel(Words::kBf16Pair);
  const int ways = static_cast<int>(DivideUp<int64_t>(3 * pool.threads(), heads));
  const Blocks blocks(args.queries, kLanes, kTaskQueries, pool.threads() > 1 ? ways : 1);
  pool.ParallelFor(heads * blocks.count(), [&](int64_t task) {
    const int64_t head = task / blocks.count();
    HeadTask(narrow, found ? *found : kInFloats, static_cast<int>(head / args.heads),
             static_cast<int>(head % args.heads), blocks[task % blocks.count()])
        .Run();
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(AttendAllInBf16);

void TiledBf16Attention(const Bf16AttentionArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(AttendAllInBf16)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
