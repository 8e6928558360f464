#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/gemm.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

template <int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const Product& product, int64_t row, int64_t source_offset,
                             const float* HWY_RESTRICT weights, float* HWY_RESTRICT out) {
  Vector sums[kRows][kVectors];
  LY_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.bias ? hn::LoadU(kFloats, product.bias + v * kLanes) : Splat(0);
    LY_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
  }
  for (const Source& source : product.sources) {
    const int64_t stride = source.row_stride;
    const float* HWY_RESTRICT left = source.data + source_offset + row * stride;
    const float* const end = left + source.depth;
    do {
      Vector right[kVectors];
      LY_UNROLL for (int v = 0; v < kVectors; ++v) right[v] =
          hn::Load(kFloats, weights + v * kLanes);
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector value = Splat(left[r * stride]);
        LY_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = hn::MulAdd(value, right[v], sums[r][v]);
        }
      }
      weights += kVectors * kLanes;
    } while (++left != end);
  }
  const int64_t out_stride = product.out_row_stride;
  out += row * out_stride;
  LY_UNROLL for (int r = 0; r < kRows; ++r) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], kFloats, out + r * out_stride + v * kLanes);
    }
  }
}

// Multiplies the last rows, of which there are at most kRows.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyRest(const Product& product, int row, int64_t source_offset,
                               const float* weights, float* out) {
  if constexpr (kRows > 1) {
    if (product.rows - row < kRows) {
      return MultiplyRest<kRows - 1, kVectors>(product, row, source_offset, weights, out);
    }
  }
  MultiplyTile<kRows, kVectors>(product, row, source_offset, weights, out);
}

template <int kVectors>
HWY_NOINLINE void MultiplyPanel(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.width < kVectors * kLanes) return MultiplyPanel<kVectors - 1>(product);
  }
  // The sums, a row of weights and one input value must all fit in registers.
  constexpr int kRows = std::min(kTileRows, (HWY_REGISTERS - 1) / kVectors - 1);
  int64_t depth = 0;
  for (const Source& source : product.sources) depth += source.depth;
  for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    const int64_t source_offset = repeat * product.source_step;
    const float* weights = product.weights + repeat * depth * kVectors * kLanes;
    float* out = product.out + repeat * kVectors * kLanes;
    int row = 0;
    for (; row + kRows <= product.rows; row += kRows) {
      MultiplyTile<kRows, kVectors>(product, row, source_offset, weights, out);
    }
    if (row < product.rows) {
      MultiplyRest<kRows - 1, kVectors>(product, row, source_offset, weights, out);
    }
  }
}

}  // namespace

std::vector<Panel> SplitIntoPanels(const ConvShape& shape) {
  const int outputs = shape.group_outputs(), vectors = DivideUp(outputs, kLanes);
  // With 16 registers, pairs of vectors are best, and an odd one joins a pair.
  const int count = HWY_REGISTERS >= 32 ? DivideUp(vectors, 4) : std::max(1, vectors / 2);
  std::vector<Panel> panels;
  int64_t column = 0;
  for (int group = 0; group < shape.groups; ++group) {
    for (int i = 0; i < count; ++i) {
      const int begin = i * vectors / count * kLanes, end = (i + 1) * vectors / count * kLanes;
      panels.push_back(
          {group, group * outputs + begin, std::min(end, outputs) - begin, end - begin, column});
      column += end - begin;
    }
  }
  return panels;
}

void Multiply(const Product& product) { MultiplyPanel<kMaxPanelVectors>(product); }

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
