#include <algorithm>

#include <cstring>

#include "kernels/common/cpu_features.h"
#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm.cc"
#include "hwy/foreach_target.h"

#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

template <Words kWords, int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const Product& product, int64_t row, int64_t source_offset,
                             const float* HWY_RESTRICT weights, float* HWY_RESTRICT out) {
  Vector sums[kRows][kVectors];
  LY_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.bias ? hn::LoadU(kFloats, product.bias + v * kLanes) : Splat(0);
    LY_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
  }
  if (kWords == Words::kFloat && HWY_UNLIKELY(product.continues)) {
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          hn::LoadU(kFloats, out + (row + r) * product.out_row_stride + v * kLanes);
    }
  }
  for (const Source& source : product.sources) {
    const int64_t stride = source.row_stride;
    AccumulateTile<kWords>(
        source.data + source_offset + row * stride,
        [stride](int r) LY_INLINE_LAMBDA { return r * stride; }, 1, weights, kVectors * kLanes,
        source.depth, sums);
    weights += int64_t{source.depth} * kVectors * kLanes;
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
template <Words kWords, int kRows, int kVectors>
HWY_NOINLINE void MultiplyRest(const Product& product, int row, int64_t source_offset,
                               const float* weights, float* out) {
  if constexpr (kRows > 1) {
    if (product.rows - row < kRows) {
      return MultiplyRest<kWords, kRows - 1, kVectors>(product, row, source_offset, weights, out);
    }
  }
  MultiplyTile<kWords, kRows, kVectors>(product, row, source_offset, weights, out);
}

template <Words kWords, int kVectors>
HWY_NOINLINE void MultiplyPanel(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.width < kVectors * kLanes) return MultiplyPanel<kWords, kVectors - 1>(product);
  }
  // The sums, a row of weights and one input value must all fit in registers.
  constexpr int kRows =
      std::min(kTileRows, (HWY_REGISTERS - (kWords == Words::kInt16Pair ? 2 : 1)) / kVectors - 1);
  int64_t depth = 0;
  for (const Source& source : product.sources) depth += source.depth;
  for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    const int64_t source_offset = repeat * product.source_step;
    const float* weights = product.weights + repeat * depth * kVectors * kLanes;
    float* out = product.out + repeat * kVectors * kLanes;
    int row = 0;
    for (; row + kRows <= product.rows; row += kRows) {
      MultiplyTile<kWords, kRows, kVectors>(product, row, source_offset, weights, out);
    }
    if (row < product.rows) {
      MultiplyRest<kWords, kRows - 1, kVectors>(product, row, source_offset, weights, out);
    }
  }
}

struct Microkernel {
  Words words;
  CpuFeatures needs;  // Extensions of this target. The parity gate checks each on its own.
  void (*multiply)(const Product&);
};

template <Words kWords>
constexpr Microkernel TiledInRegisters(CpuFeatures needs = 0) {
  return {kWords, needs, MultiplyPanel<kWords, kMaxPanelVectors>};
}

// At most one for each kind of words.
constexpr Microkernel kMicrokernels[] = {
    TiledInRegisters<Words::kFloat>(),
    TiledInRegisters<Words::kInt16Pair>(),
#if HWY_TARGET == HWY_AVX3
    TiledInRegisters<Words::kBf16Pair>(kAvx512Bf16),
    TiledInRegisters<Words::kByteQuad>(kAvx512Vnni),
#endif
};

const Microkernel* FindMicrokernel(Words words) {
  const auto* found = std::ranges::find(kMicrokernels, words, &Microkernel::words);
  return found == std::end(kMicrokernels) ? nullptr : found;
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

bool CanMultiply(Words words) {
  const Microkernel* microkernel = FindMicrokernel(words);
  return microkernel != nullptr && (microkernel->needs & ~ActiveCpuFeatures()) == 0;
}

void NarrowToBf16([[maybe_unused]] std::span<const Source> sources, [[maybe_unused]] int rows,
                  [[maybe_unused]] float* to, [[maybe_unused]] int64_t row_stride) {
#if HWY_TARGET == HWY_AVX3
  for (int row = 0; row < rows; ++row) {
    auto* next = reinterpret_cast<uint16_t*>(to + row * row_stride);
    for (const Source& source : sources) {
      const float* from = source.data + row * source.row_stride;
      const auto narrow = [&](int i, Vector wide) LY_INLINE_LAMBDA {
        __m256i halves;
        asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(wide.raw));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(next + i), halves);
      };
      int i = 0;
      for (; i + kLanes <= source.depth; i += kLanes) narrow(i, hn::LoadU(kFloats, from + i));
      if (i < source.depth) narrow(i, hn::LoadN(kFloats, from + i, source.depth - i));
      next += source.depth;
    }
    std::memset(next, 0, sizeof *next);
  }
#endif
}

void Multiply(const Product& product) { FindMicrokernel(product.words)->multiply(product); }

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
