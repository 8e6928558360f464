// Products on Intel's AMX, whose eight registers are tiles of 16 rows. Its instructions stand
// behind a thin class, beside a model of them in plain C++, so that any CPU can check the code
// above them.
#if defined(KERNELS_GEMM_AMX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_AMX_INL_H_
#undef KERNELS_GEMM_AMX_INL_H_
#else
#define KERNELS_GEMM_AMX_INL_H_
#endif

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>

#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

inline constexpr int kTileSide = 16;  // The rows of every tile, and the words in a left one's row.

// Four tiles of sums, two of the left matrix and two of the right.
inline constexpr int kSumTile = 0, kLeftTile = 4, kRightTile = 6;

#if HWY_TARGET == HWY_AVX3
struct AmxTiles {
  // Another library may have configured the tiles otherwise since this thread last used them.
  static void Begin() {
    struct alignas(64) Configuration {
      uint8_t palette = 1, start_row = 0, reserved[14] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kConfiguration;
    asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
  }
  // Tiles in use would make every switch of threads save 8 KB.
  static void End() { asm volatile("tilerelease"); }

  template <int kTile>
  static HWY_INLINE void Zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }
  // `stride` counts words.
  template <int kTile>
  static HWY_INLINE void Load(const float* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static HWY_INLINE void Store(float* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }
  template <Words kWords, int kSums, int kLeft, int kRight>
  static HWY_INLINE void MultiplyAdd() {
    if constexpr (kWords == Words::kBf16Pair) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kSums), "i"(kLeft), "i"(kRight));
    } else {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    }
  }
};
#endif

// Its sums and right tiles are as wide as this target's vectors, which with AVX-512 is as in AMX.
class ModelledTiles {
 public:
  static void Begin() { State().configured = true; }
  static void End() { State().configured = false; }

  template <int kTile>
  static void Zero() {
    std::memset(Configured(kTile), 0, sizeof(Tile));
  }
  template <int kTile>
  static void Load(const float* from, int64_t stride) {
    for (int r = 0; r < kTileSide; ++r)
      std::memcpy(Configured(kTile)[r], from + r * stride, RowBytes(kTile));
  }
  template <int kTile>
  static void Store(float* to, int64_t stride) {
    for (int r = 0; r < kTileSide; ++r)
      std::memcpy(to + r * stride, Configured(kTile)[r], RowBytes(kTile));
  }
  template <Words kWords, int kSums, int kLeft, int kRight>
  static void MultiplyAdd() {
    Accumulate<kWords>(Configured(kSums), Configured(kLeft), Configured(kRight));
  }

 private:
  using Tile = uint32_t[kTileSide][kTileSide];
  struct Registers {
    bool configured = false;
    Tile tiles[8];
  };

  static Registers& State() {
    // Behind a pointer, so that threads that never model AMX reserve nothing for it.
    thread_local const auto registers = std::make_unique<Registers>();
    return *registers;
  }
  static Tile& Configured(int tile) {
    HWY_ASSERT(State().configured);  // A CPU would raise SIGILL.
    return State().tiles[tile];
  }
  static constexpr size_t RowBytes(int tile) {
    return sizeof(float) * (tile >= kLeftTile && tile < kRightTile ? kTileSide : kLanes);
  }

  template <Words kWords>
  static HWY_NOINLINE void Accumulate(Tile& sums, const Tile& left, const Tile& right) {
    const auto real = [](uint32_t bits) { return std::bit_cast<float>(bits); };
    for (int r = 0; r < kTileSide; ++r) {
      for (int k = 0; k < kTileSide; ++k) {
        for (int c = 0; c < kLanes; ++c) {
          const uint32_t a = left[r][k], b = right[k][c];
          if constexpr (kWords == Words::kBf16Pair) {
            sums[r][c] = std::bit_cast<uint32_t>(real(sums[r][c]) + real(a << 16) * real(b << 16) +
                                                 real(a & 0xFFFF0000) * real(b & 0xFFFF0000));
          } else {
            for (int bit = 0; bit < 32; bit += 8)
              sums[r][c] += static_cast<uint8_t>(a >> bit) * static_cast<int8_t>(b >> bit);
          }
        }
      }
    }
  }
};

// One or two tiles of rows by one or two of columns.
template <class Tiles, Words kWords, bool kTall, bool kWide>
HWY_NOINLINE void MultiplyBlock(const Product& product, int64_t row, int column) {
  const int64_t out_stride = product.out_row_stride, width = product.width;
  const auto for_each_sum = [&](auto visit) LY_INLINE_LAMBDA {
    float* const out = product.out + row * out_stride + column;
    float* const below = out + kTileSide * out_stride;
    visit.template operator()<kSumTile>(out, column);
    if constexpr (kWide) visit.template operator()<kSumTile + 1>(out + kLanes, column + kLanes);
    if constexpr (kTall) visit.template operator()<kSumTile + 2>(below, column);
    if constexpr (kTall && kWide)
      visit.template operator()<kSumTile + 3>(below + kLanes, column + kLanes);
  };
  for_each_sum([&]<int kTile>(float* out, int first) LY_INLINE_LAMBDA {
    if (product.continues) {
      Tiles::template Load<kTile>(out, out_stride);
    } else if (product.bias) {
      Tiles::template Load<kTile>(product.bias + first, 0);  // Every row is the same.
    } else {
      Tiles::template Zero<kTile>();
    }
  });
  const float* right = product.weights + column;
  for (const Source& source : product.sources) {
    const int64_t stride = source.row_stride;
    const float* left = source.data + product.source_offset + row * stride;
    for (const float* end = left + source.depth; left != end;
         left += kTileSide, right += kTileSide * width) {
      Tiles::template Load<kLeftTile>(left, stride);
      Tiles::template Load<kRightTile>(right, width);
      Tiles::template MultiplyAdd<kWords, kSumTile, kLeftTile, kRightTile>();
      if constexpr (kWide) {
        Tiles::template Load<kRightTile + 1>(right + kLanes, width);
        Tiles::template MultiplyAdd<kWords, kSumTile + 1, kLeftTile, kRightTile + 1>();
      }
      if constexpr (kTall) {
        Tiles::template Load<kLeftTile + 1>(left + kTileSide * stride, stride);
        Tiles::template MultiplyAdd<kWords, kSumTile + 2, kLeftTile + 1, kRightTile>();
      }
      if constexpr (kTall && kWide)
        Tiles::template MultiplyAdd<kWords, kSumTile + 3, kLeftTile + 1, kRightTile + 1>();
    }
  }
  for_each_sum([&]<int kTile>(float* out, int)
                   LY_INLINE_LAMBDA { Tiles::template Store<kTile>(out, out_stride); });
}

template <class Tiles, Words kWords>
void MultiplyOnTiles(const Product& product) {
  constexpr void (*kBlocks[2][2])(const Product&, int64_t, int) = {
      {MultiplyBlock<Tiles, kWords, false, false>, MultiplyBlock<Tiles, kWords, false, true>},
      {MultiplyBlock<Tiles, kWords, true, false>, MultiplyBlock<Tiles, kWords, true, true>}};
  for (int row = 0; row < product.rows; row += 2 * kTileSide) {
    for (int column = 0; column < product.width; column += 2 * kLanes)
      kBlocks[row + kTileSide < product.rows][column + kLanes < product.width](product, row,
                                                                               column);
  }
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
