#include <algorithm>

#include "kernels/common/cpu_features.h"
#include "kernels/common/work.h"
#include "kernels/gemm/choice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm.cc"
#include "hwy/foreach_target.h"

#include "kernels/gemm/amx-inl.h"
#include "kernels/gemm/gemm-inl.h"
#include "kernels/gemm/pairs-inl.h"
#if HWY_ARCH_ARM_A64
#include "kernels/gemm/neon-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

template <Words kWords, bool kModel, int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const Product& product, int64_t row, int64_t source_offset,
                             const float* HWY_RESTRICT weights, float* HWY_RESTRICT out) {
  Vector sums[kRows][kVectors];
  LY_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.bias ? hn::LoadU(kFloats, product.bias + v * kLanes) : Splat(0);
    LY_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
  }
  if (HWY_UNLIKELY(product.continues)) {
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          hn::LoadU(kFloats, out + (row + r) * product.out_row_stride + v * kLanes);
    }
  }
  for (const Source& source : product.sources) {
    const int64_t stride = source.row_stride;
    AccumulateTile<kWords, kModel>(
        source.data + source_offset + row * stride,
        [stride](int r) LY_INLINE_LAMBDA { return r * stride; }, 1, weights, kVectors * kLanes,
        source.depth, sums);
    weights += int64_t{source.depth} * kVectors * kLanes;
  }
  if (kWords == Words::kFloat && product.rectifies) {
    LY_UNROLL for (auto& line : sums) { LY_UNROLL for (Vector& sum : line) sum = Relu(sum); }
  }
  const int64_t out_stride = product.out_row_stride;
  out += row * out_stride;
  LY_UNROLL for (int r = 0; r < kRows; ++r) {
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], kFloats, out + r * out_stride + v * kLanes);
    }
  }
}

// Multiplies `count` rows, which are at most kRows.
template <Words kWords, bool kModel, int kRows, int kVectors>
HWY_NOINLINE void MultiplyRest(const Product& product, int row, int count, int64_t source_offset,
                               const float* weights, float* out) {
  if constexpr (kRows > 1) {
    if (count < kRows) {
      return MultiplyRest<kWords, kModel, kRows - 1, kVectors>(product, row, count, source_offset,
                                                               weights, out);
    }
  }
  MultiplyTile<kWords, kModel, kRows, kVectors>(product, row, source_offset, weights, out);
}

template <Words kWords, bool kModel = false, int kVectors = kMaxPanelVectors>
HWY_NOINLINE void MultiplyPanel(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.width < kVectors * kLanes)
      return MultiplyPanel<kWords, kModel, kVectors - 1>(product);
  }
  // The sums, a row of weights and one input value must all fit in registers.
  constexpr int kRows =
      std::min(kTileRows, (kRegisters - (kWords == Words::kInt16Pair ? 2 : 1)) / kVectors - 1);
  int64_t depth = 0;
  for (const Source& source : product.sources) depth += source.depth;
  // A tile of very few rows waits for its weights, so it takes some rows from the one before.
  const int spare = product.rows % kRows;
  const bool shares = spare > 0 && 2 * spare < kRows && product.rows > kRows;
  const int whole = product.rows - spare - (shares ? kRows : 0);
  const int last = shares ? (kRows + spare) / 2 : spare;
  // With one vector of columns, it takes more rows to hide the latency of a multiplication.
  constexpr int kTallRows = 2 * kTileRows;
  const int tall = kVectors == 1 ? whole / kTallRows * kTallRows : 0;
  for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    const int64_t offset = product.source_offset + repeat * product.source_step;
    const float* weights = product.weights + repeat * depth * kVectors * kLanes;
    float* out = product.out + repeat * kVectors * kLanes;
    if constexpr (kVectors == 1) {
      for (int row = 0; row < tall; row += kTallRows)
        MultiplyTile<kWords, kModel, kTallRows, 1>(product, row, offset, weights, out);
    }
    for (int row = tall; row < whole; row += kRows)
      MultiplyTile<kWords, kModel, kRows, kVectors>(product, row, offset, weights, out);
    constexpr auto kRest = MultiplyRest<kWords, kModel, kRows - 1, kVectors>;
    if (shares) kRest(product, whole, kRows + spare - last, offset, weights, out);
    if (last > 0) kRest(product, product.rows - last, last, offset, weights, out);
  }
}

template <class Tiles, Words kWords>
constexpr Microkernel OnTiles(CpuFeatures needs) {
  return {"amx",     kWords,       needs,     MultiplyOnTiles<Tiles, kWords>,
          kTileSide, Tiles::Begin, Tiles::End};
}

// For each kind of words, the faster come first.
constexpr Microkernel kMicrokernels[] = {
    {"fma", Words::kFloat, 0, Multiply},
    {"int16", Words::kInt16Pair, 0, MultiplyPanel<Words::kInt16Pair>},
#if HWY_TARGET == HWY_AVX3
    OnTiles<AmxTiles, Words::kBf16Pair>(kAmxBf16),
    OnTiles<AmxTiles, Words::kByteQuad>(kAmxInt8),
    {"vdpbf16ps", Words::kBf16Pair, kAvx512Bf16, MultiplyPanel<Words::kBf16Pair>},
    {"vpdpbusd", Words::kByteQuad, kAvx512Vnni, MultiplyPanel<Words::kByteQuad>},
#else
    {"model", Words::kByteQuad, kVnniModel, MultiplyPanel<Words::kByteQuad, /*kModel=*/true>},
#endif
#if HWY_TARGET == HWY_AVX2
    {"vpdpbusd", Words::kByteQuad, kAvxVnni, MultiplyPanel<Words::kByteQuad>},
#endif
#if HWY_ARCH_ARM_A64
    {.name = "usmmla",
     .words = Words::kByteQuad,
     .needs = kI8mm,
     .multiply = MultiplyOnNeon<MatrixTile>,
     .granule = 2,
     .order = WeightOrder::kWordPairs},
    {.name = "sdot",
     .words = Words::kByteQuad,
     .needs = kDotProd,
     .multiply = MultiplyOnNeon<WordTile<Words::kByteQuad>>,
     .byte_offset = 128},
    {.name = "fp16",
     .words = Words::kFp16Pair,
     .needs = kFp16,
     .multiply = MultiplyOnNeon<HalfTile>,
     .order = WeightOrder::kValues},
#endif
    OnTiles<ModelledTiles, Words::kBf16Pair>(kAmxModel),
    OnTiles<ModelledTiles, Words::kByteQuad>(kAmxModel),
};

}  // namespace

std::vector<Panel> SplitIntoPanels(const ConvShape& shape) {
  const int outputs = shape.group_outputs(), vectors = DivideUp(outputs, kLanes);
  // With 16 registers, pairs of vectors are best, and an odd one joins a pair.
  const int count = kRegisters >= 32 ? DivideUp(vectors, 4) : std::max(1, vectors / 2);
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

const Microkernel* FindMicrokernel(Words words) {
  for (const Microkernel& microkernel : kMicrokernels) {
    if (microkernel.words == words && (microkernel.needs & ~ActiveCpuFeatures()) == 0)
      return &microkernel;
  }
  return nullptr;
}

const Microkernel* MicrokernelForHalves() {
  const Microkernel* const bf16 = FindMicrokernel(Words::kBf16Pair);
  return bf16 ? bf16 : FindMicrokernel(Words::kFp16Pair);
}

// AVX2's own product of bytes saturates, so without VNNI they are widened.
const Microkernel& MicrokernelForBytes() {
  const Microkernel* const bytes = FindMicrokernel(Words::kByteQuad);
  return bytes ? *bytes : *FindMicrokernel(Words::kInt16Pair);
}

std::vector<MicrokernelChoice> ListChoices() {
  const Microkernel* const floats = FindMicrokernel(Words::kFloat);
  const Microkernel* const halves = MicrokernelForHalves();
  return {{"fp32", floats->name},
          {"half", (halves ? halves : floats)->name},
          {"int8", MicrokernelForBytes().name}};
}

void MultiplyPairs(const Product& product) {
  if constexpr (kHasPairs) {
    product.width == kLanes ? MultiplyPairedRows<2 * kTileRows, 1>(product, 0)
                            : MultiplyPairedRows<kRegisters >= 32 ? kTileRows : 4, 3>(product, 0);
  }
}

void Multiply(const Product& product) {
#if HWY_ARCH_ARM_A64
  MultiplyOnNeon<WordTile<Words::kFloat>>(product);
#else
  MultiplyPanel<Words::kFloat>(product);
#endif
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(ListChoices);

std::vector<MicrokernelChoice> ChosenMicrokernels() {
  RequestAmx();
  return HWY_DYNAMIC_DISPATCH(ListChoices)();
}

}  // namespace libreyolo::kernels
#endif
