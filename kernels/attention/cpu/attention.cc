// Each lane of a vector is one query. Softmax then needs no sums across lanes, keys and values are
// only ever broadcast, so any depth is as good as another, and a query's result does not depend on
// its neighbours or on how the work is divided.
#include "kernels/attention/cpu/attention.h"

#include <algorithm>
#include <cfloat>
#include <utility>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/cpu/attention.cc"
#include "hwy/foreach_target.h"

#include "kernels/attention/cpu/transpose-inl.h"
#include "kernels/common/softmax-inl.h"
#include "kernels/common/vector-inl.h"
#include "kernels/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors = 3;  // A panel is the queries that are multiplied together.
constexpr int kPanelQueries = kPanelVectors * kLanes;
constexpr int kTileRows = kRegisters >= 32 ? 8 : 4;
constexpr int kTileKeys = 64;      // A panel's scores for them stay in the first cache.
constexpr int kTaskQueries = 576;  // Their state stays in the second.

// to[column][row] = scale * from[row][column], plus what was there if `add`, for at most kLanes of
// each. Writes rows of `written_columns`, in which those past `rows` repeat the last.
HWY_NOINLINE void TransposeSquare(const float* from, int64_t from_stride, int rows, int columns,
                                  float scale, bool add, float* to, int64_t to_stride,
                                  int written_columns) {
  ForEachColumn(from, from_stride, rows, columns, [&](int c, Vector column) LY_INLINE_LAMBDA {
    float* row = to + c * to_stride;
    Vector result = hn::Mul(column, Splat(scale));
    if (add) result = hn::Add(result, hn::LoadU(kFloats, row));
    written_columns == kLanes ? hn::StoreU(result, kFloats, row)
                              : hn::StoreN(result, kFloats, row, written_columns);
  });
}

// Turns rows of queries into a panel's columns. Spare lanes repeat the last query.
void ToPanel(const float* from, int64_t stride, int queries, int length, float scale, bool add,
             float* panel) {
  for (int q = 0; q < queries; q += kLanes) {
    for (int i = 0; i < length; i += kLanes) {
      TransposeSquare(from + q * stride + i, stride, std::min(kLanes, queries - q),
                      std::min(kLanes, length - i), scale, add, panel + i * kPanelQueries + q,
                      kPanelQueries, kLanes);
    }
  }
}

void FromPanel(const float* panel, int queries, int length, float* to, int64_t stride) {
  for (int q = 0; q < queries; q += kLanes) {
    for (int i = 0; i < length; i += kLanes) {
      const int rows = std::min(kLanes, length - i);
      TransposeSquare(panel + i * kPanelQueries + q, kPanelQueries, rows,
                      std::min(kLanes, queries - q), 1, false, to + q * stride + i, stride, rows);
    }
  }
}

// out = left * right + keep * out, where `right` and `out` have rows of kPanelQueries.
struct PanelProduct {
  const float* left;
  int64_t row_step, inner_step;  // The strides of `left`.
  int rows, inner;
  const float* right;
  const float* keep;  // A factor for each query. If null, `out` is not read.
  float* out;
};

template <int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const PanelProduct& product, int row) {
  Vector sums[kRows][kVectors];
  LY_UNROLL for (int r = 0; r < kRows; ++r) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Splat(0);
  }
  AccumulateTile<Words::kFloat>(
      product.left + row * product.row_step,
      [&](int r) LY_INLINE_LAMBDA { return r * product.row_step; }, product.inner_step,
      product.right, kPanelQueries, product.inner, sums);
  float* const out = product.out + row * kPanelQueries;
  if (product.keep) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector keep = hn::Load(kFloats, product.keep + v * kLanes);
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector old = hn::Load(kFloats, out + r * kPanelQueries + v * kLanes);
        sums[r][v] = hn::MulAdd(old, keep, sums[r][v]);
      }
    }
  }
  LY_UNROLL for (int r = 0; r < kRows; ++r) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::Store(sums[r][v], kFloats, out + r * kPanelQueries + v * kLanes);
    }
  }
}

template <int kVectors>
HWY_INLINE void Multiply(const PanelProduct product) {
  int row = 0;
  for (; row + kTileRows <= product.rows; row += kTileRows) {
    MultiplyTile<kTileRows, kVectors>(product, row);
  }
  for (; row < product.rows; ++row) MultiplyTile<1, kVectors>(product, row);
}

// What a panel carries from one tile of keys to the next, in rows of kPanelQueries.
struct Panel {
  static int64_t Floats(int depth) { return (2 * int64_t{depth} + 2) * kPanelQueries; }

  Panel(float* memory, int depth)
      : largest(memory),
        total(largest + kPanelQueries),
        queries(total + kPanelQueries),
        sums(queries + depth * kPanelQueries) {}

  float* largest;  // The largest score so far, which weights are relative to.
  float* total;    // The running sum of the softmax weights.
  float* queries;  // [depth], scaled.
  float* sums;     // [depth], of weighted values.
};

struct KeyTile {
  int keys, depth;
  bool first;
  const float *key, *value;  // [keys][depth]
  float* scores;             // [keys], holding the bias and mask if `has_terms`.
  bool has_terms;
};

// Turns scores into weights, and gives the factor by which earlier tiles' weights shrink.
template <int kVectors>
HWY_INLINE void OnlineSoftmax(const Panel& panel, float* scores, int keys, float* shrink) {
  float* const end = scores + keys * kPanelQueries;
  Vector largest[kVectors], total[kVectors];
  LY_UNROLL for (int v = 0; v < kVectors; ++v) {
    largest[v] = hn::Load(kFloats, panel.largest + v * kLanes);
    total[v] = Splat(0);
  }
  for (const float* row = scores; row != end; row += kPanelQueries) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      largest[v] = hn::Max(largest[v], hn::Load(kFloats, row + v * kLanes));
    }
  }
  for (float* row = scores; row != end; row += kPanelQueries) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector weight =
          ExpOfNonPositive(hn::Sub(hn::Load(kFloats, row + v * kLanes), largest[v]));
      hn::Store(weight, kFloats, row + v * kLanes);
      total[v] = hn::Add(total[v], weight);
    }
  }
  LY_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int at = v * kLanes;
    const Vector factor =
        ExpOfNonPositive(hn::Sub(hn::Load(kFloats, panel.largest + at), largest[v]));
    hn::Store(factor, kFloats, shrink + at);
    hn::Store(largest[v], kFloats, panel.largest + at);
    hn::Store(hn::MulAdd(hn::Load(kFloats, panel.total + at), factor, total[v]), kFloats,
              panel.total + at);
  }
}

template <int kVectors>
HWY_NOINLINE void AttendToTile(const Panel& panel, const KeyTile& tile) {
  HWY_ALIGN float keep[kPanelQueries];
  std::ranges::fill(keep, 1);
  Multiply<kVectors>({tile.key, tile.depth, 1, tile.keys, tile.depth, panel.queries,
                      tile.has_terms ? keep : nullptr, tile.scores});
  OnlineSoftmax<kVectors>(panel, tile.scores, tile.keys, keep);
  Multiply<kVectors>({tile.value, 1, tile.depth, tile.depth, tile.keys, tile.scores,
                      tile.first ? nullptr : keep, panel.sums});
}

void Normalize(const Panel& panel, int queries, int depth) {
  for (int q = 0; q < queries; q += kLanes) {
    const Vector total = hn::Load(kFloats, panel.total + q);
    const Vector factor = hn::IfThenZeroElse(hn::Eq(total, Splat(0)), hn::Div(Splat(1), total));
    for (int i = 0; i < depth; ++i) {
      float* sum = panel.sums + i * kPanelQueries + q;
      hn::Store(hn::Mul(hn::Load(kFloats, sum), factor), kFloats, sum);
    }
  }
}

void Attend(const AttentionArgs& args, int image, int head, Range queries) {
  const int depth = args.depth;
  const Blocks panels(queries.size(), kLanes, kPanelQueries, 1);
  const int64_t tile_floats = int64_t{kTileKeys} * depth;
  float* const scores = ThreadScratch(kTileKeys * kPanelQueries + 2 * tile_floats +
                                      panels.count() * Panel::Floats(depth));
  float *const keys = scores + kTileKeys * kPanelQueries, *const values = keys + tile_floats;
  const auto for_each_panel = [&](auto visit) LY_INLINE_LAMBDA {
    for (int i = 0; i < panels.count(); ++i) {
      const Range range = panels[i];
      visit(Panel(values + tile_floats + i * Panel::Floats(depth), depth),
            queries.begin + range.begin, range.size());
    }
  };

  for_each_panel([&](const Panel& panel, int query, int count) {
    ToPanel(args.query.At(image, query, head), args.query.token_stride, count, depth, args.scale,
            false, panel.queries);
    std::fill_n(panel.largest, kPanelQueries, -FLT_MAX);  // Finite, for rows that are all hidden.
    std::fill_n(panel.total, kPanelQueries, 0);
    if (args.keys == 0) std::fill_n(panel.sums, depth * kPanelQueries, 0);
  });
  for (int key = 0; key < args.keys; key += kTileKeys) {
    KeyTile tile = {std::min(kTileKeys, args.keys - key), depth, key == 0, keys, values, scores};
    // In place, rows that lie a multiple of 1 KB apart would evict one another from the cache.
    for (int i = 0; i < tile.keys; ++i) {
      CopyFloats(args.key.At(image, key + i, head), depth, keys + i * depth);
      CopyFloats(args.value.At(image, key + i, head), depth, values + i * depth);
    }
    for_each_panel([&](const Panel& panel, int query, int count) {
      tile.has_terms = false;
      for (const ScoreTerm* term : {&args.bias, &args.mask}) {
        if (!term->data) continue;
        ToPanel(term->At(image, head, query) + key, term->query_stride, count, tile.keys, 1,
                std::exchange(tile.has_terms, true), scores);
      }
      constexpr std::array kByVectors = {AttendToTile<1>, AttendToTile<2>, AttendToTile<3>};
      kByVectors[(count - 1) / kLanes](panel, tile);
    });
  }
  for_each_panel([&](const Panel& panel, int query, int count) {
    Normalize(panel, count, depth);
    FromPanel(panel.sums, count, depth, args.output.At(image, query, head),
              args.output.token_stride);
  });
}

}  // namespace

void AttendAll(const AttentionArgs& args, ThreadPool& pool) {
  const int64_t heads = int64_t{args.batch} * args.heads;
  if (heads == 0 || args.queries == 0 || args.depth == 0) return;
  const int ways = static_cast<int>(DivideUp<int64_t>(4 * pool.threads(), heads));
  const Blocks blocks(args.queries, kPanelQueries, kTaskQueries, pool.threads() > 1 ? ways : 1);
  pool.ParallelFor(heads * blocks.count(), [&](int64_t task) {
    const int64_t head = task / blocks.count();
    Attend(args, static_cast<int>(head / args.heads), static_cast<int>(head % args.heads),
           blocks[task % blocks.count()]);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(AttendAll);

void TiledAttention(const AttentionArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(AttendAll)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
