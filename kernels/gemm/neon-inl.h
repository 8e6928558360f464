// Products on 64-bit Arm. The instructions of its extensions are written in assembly, so that one
// build for the base architecture holds them all. A tile is up to six rows of four vectors, which
// leaves eight of the 32 registers for its operands. The inner loops load four words of each row at
// once, since a core could not otherwise decode enough multiplications to keep busy.
#if defined(KERNELS_GEMM_NEON_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_NEON_INL_H_
#undef KERNELS_GEMM_NEON_INL_H_
#else
#define KERNELS_GEMM_NEON_INL_H_
#endif

#include <arm_neon.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// What the sums of one row and one vector of columns start from.
HWY_INLINE float32x4_t StartOf(const Product& product, int64_t row, int64_t vector) {
  if (product.continues) return vld1q_f32(product.out + row * product.out_row_stride + 4 * vector);
  return product.bias ? vld1q_f32(product.bias + 4 * vector) : vdupq_n_f32(0);
}

HWY_INLINE void StoreSums(float32x4_t sums, const Product& product, int64_t row, int64_t vector) {
  vst1q_f32(product.out + row * product.out_row_stride + 4 * vector, sums);
}

// The compiler keeps volatile statements in their order. Otherwise it
// would load many vectors ahead, and then run out of registers.
HWY_INLINE float32x4_t LoadInOrder(const float* from) {
  float32x4_t vector;
  asm volatile("ldr %q0, %1" : "=w"(vector) : "m"(*reinterpret_cast<const float (*)[4]>(from)));
  return vector;
}

HWY_INLINE std::pair<float32x4_t, float32x4_t> LoadTwoInOrder(const float* from) {
  float32x4_t first, second;
  asm volatile("ldp %q0, %q1, %2"
               : "=w"(first), "=w"(second)
               : "Ump"(*reinterpret_cast<const float32x4_t*>(from)));
  return {first, second};
}

// sdot multiplies signed bytes, so the top bit of each left byte is flipped first.
template <Words kWords>
struct WordTile {
  static constexpr int kLeastRows = 1;

  template <int kRows>
  static HWY_INLINE void MakeSigned(float32x4_t (&left)[kRows]) {
    if constexpr (kWords == Words::kByteQuad) {
      float32x4_t top_bits;  // It is made anew each time, since no register is free to keep it.
      asm volatile("movi %0.16b, #0x80" : "=w"(top_bits));
      LY_UNROLL for (float32x4_t& words : left) asm volatile("eor %0.16b, %0.16b, %1.16b" :
                                                             "+w"(words) : "w"(top_bits));
    }
  }

  template <int kWord>
  static HWY_INLINE void MultiplyAdd(float32x4_t columns, float32x4_t left, float32x4_t& sum) {
    if constexpr (kWords == Words::kFloat) {
      asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(columns), "w"(left), "i"(kWord));
    } else {
      asm volatile(".arch_extension dotprod\n\tsdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sum)
                   : "w"(columns), "w"(left), "i"(kWord));
    }
  }

  template <int kWord, int kRows, int kVectors>
  static HWY_INLINE void AddWord(const float32x4_t (&left)[kRows], const float* weights,
                                 float32x4_t (&sums)[kRows][kVectors]) {
    LY_UNROLL for (int v = 0; v < kVectors; v += 2) {
      const float* const from = weights + 4 * (kWord * kVectors + v);
      const auto [first, second] =
          v + 1 < kVectors ? LoadTwoInOrder(from) : std::pair(LoadInOrder(from), float32x4_t{});
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        MultiplyAdd<kWord>(first, left[r], sums[r][v]);
        if (v + 1 < kVectors) MultiplyAdd<kWord>(second, left[r], sums[r][v + 1]);
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void Multiply(const Product& product, int64_t row) {
    float32x4_t sums[kRows][kVectors];
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = StartOf(product, row + r, v);
    }
    const float* weights = product.weights;
    for (const Source& source : product.sources) {
      const int64_t stride = source.row_stride;
      const float* words = source.data + product.source_offset + row * stride;
      float32x4_t left[kRows];
      for (int rest = source.depth / 4; rest > 0; --rest, words += 4, weights += 16 * kVectors) {
        LY_UNROLL for (int r = 0; r < kRows; ++r) left[r] = LoadInOrder(words + r * stride);
        MakeSigned(left);
        AddWord<0>(left, weights, sums);
        AddWord<1>(left, weights, sums);
        AddWord<2>(left, weights, sums);
        AddWord<3>(left, weights, sums);
      }
      for (int rest = source.depth % 4; rest > 0; --rest, ++words, weights += 4 * kVectors) {
        LY_UNROLL for (int r = 0; r < kRows; ++r) left[r] = vld1q_dup_f32(words + r * stride);
        MakeSigned(left);
        AddWord<0>(left, weights, sums);
      }
    }
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) StoreSums(sums[r][v], product, row + r, v);
    }
  }
};

// usmmla is the form of smmla for an unsigned left matrix. It multiplies eight bytes of two rows by
// eight bytes of two columns, so each register of sums is a square of two by two.
struct MatrixTile {
  static constexpr int kLeastRows = 2;

  static HWY_INLINE float32x4_t LowHalves(float32x4_t a, float32x4_t b) {
    asm volatile("zip1 %0.2d, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
    return a;
  }
  static HWY_INLINE float32x4_t HighHalves(float32x4_t a, float32x4_t b) {
    asm volatile("zip2 %0.2d, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
    return a;
  }

  template <int kPairs, int kSquares>
  static HWY_INLINE void AddTwoWords(const float32x4_t (&left)[kPairs], const float* weights,
                                     float32x4_t (&squares)[kPairs][kSquares]) {
    LY_UNROLL for (int c = 0; c < kSquares; ++c) {
      const float32x4_t columns = LoadInOrder(weights + 4 * c);
      LY_UNROLL for (int p = 0; p < kPairs; ++p) {
        asm volatile(".arch_extension i8mm\n\tusmmla %0.4s, %1.16b, %2.16b"
                     : "+w"(squares[p][c])
                     : "w"(left[p]), "w"(columns));
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void Multiply(const Product& product, int64_t row) {
    constexpr int kPairs = kRows / 2;
    float32x4_t squares[kPairs][2 * kVectors];
    LY_UNROLL for (int p = 0; p < kPairs; ++p) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        const float32x4_t upper = StartOf(product, row + 2 * p, v),
                          lower = StartOf(product, row + 2 * p + 1, v);
        squares[p][2 * v] = LowHalves(upper, lower);
        squares[p][2 * v + 1] = HighHalves(upper, lower);
      }
    }
    const float* weights = product.weights;
    for (const Source& source : product.sources) {
      const int64_t stride = source.row_stride;
      const float* words = source.data + product.source_offset + row * stride;
      float32x4_t first[kPairs], second[kPairs];
      for (int rest = source.depth / 4; rest > 0; --rest, words += 4, weights += 16 * kVectors) {
        LY_UNROLL for (int p = 0; p < kPairs; ++p) {
          const float32x4_t upper = LoadInOrder(words + 2 * p * stride),
                            lower = LoadInOrder(words + (2 * p + 1) * stride);
          first[p] = LowHalves(upper, lower);
          second[p] = HighHalves(upper, lower);
        }
        AddTwoWords(first, weights, squares);
        AddTwoWords(second, weights + 8 * kVectors, squares);
      }
      if (source.depth % 4 == 0) continue;
      LY_UNROLL for (int p = 0; p < kPairs; ++p) {
        first[p] =
            vcombine_f32(vld1_f32(words + 2 * p * stride), vld1_f32(words + (2 * p + 1) * stride));
      }
      AddTwoWords(first, weights, squares);
      weights += 8 * kVectors;
    }
    LY_UNROLL for (int p = 0; p < kPairs; ++p) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        StoreSums(LowHalves(squares[p][2 * v], squares[p][2 * v + 1]), product, row + 2 * p, v);
        StoreSums(HighHalves(squares[p][2 * v], squares[p][2 * v + 1]), product, row + 2 * p + 1,
                  v);
      }
    }
  }
};

// Products in fp16 are twice as fast as in fp32 only if their sums are in fp16 too. Such sums
// would lose their last digits and overflow, so they are added to fp32 ones every kFp16Terms terms.
struct HalfTile {
  static constexpr int kLeastRows = 1;

  // Adds the short sums to the output, and clears them.
  template <int kVectors, int kRows, int kOctets>
  static HWY_INLINE void Drain(float16x8_t (&sums)[kRows][kOctets], const float* scales, float* out,
                               int64_t out_stride) {
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        const float16x8_t octet = sums[r][v / 2];
        const float32x4_t wide =
            v % 2 ? vcvt_high_f32_f16(octet) : vcvt_f32_f16(vget_low_f16(octet));
        float* const place = out + r * out_stride + 4 * v;
        vst1q_f32(place, vfmaq_f32(vld1q_f32(place), wide, vld1q_f32(scales + 4 * v)));
      }
      LY_UNROLL for (int o = 0; o < kOctets; ++o) sums[r][o] = float16x8_t{};
    }
  }

  // Adds the products of the first kValues values of each row.
  template <int kValues, int kVectors, int kRows, int kOctets>
  static HWY_INLINE void AddValues(const float32x4_t (&left)[kRows], const float* weights,
                                   float16x8_t (&sums)[kRows][kOctets]) {
    constexpr int kLast = kValues - 1;
    if constexpr (kLast > 0) AddValues<kLast, kVectors>(left, weights, sums);
    LY_UNROLL for (int o = 0; o < kOctets; ++o) {
      const float32x4_t columns = LoadInOrder(weights + 2 * kVectors * kLast + 4 * o);
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        // This form can take its single value only from the first sixteen registers.
        asm volatile(".arch_extension fp16\n\tfmla %0.8h, %1.8h, %2.h[%3]"
                     : "+w"(sums[r][o])
                     : "w"(columns), "x"(left[r]), "i"(kLast));
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void Multiply(const Product& product, int64_t row) {
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v)
          StoreSums(StartOf(product, row + r, v), product, row + r, v);
    }
    // With an odd number of vectors, half of the last octet is never used.
    float16x8_t sums[kRows][(kVectors + 1) / 2] = {};
    float* const out = product.out + row * product.out_row_stride;
    const float* weights = product.weights;
    int room = kFp16Terms / 2;  // How many more words the sums can take.
    for (const Source& source : product.sources) {
      const int64_t stride = source.row_stride;
      const float* words = source.data + product.source_offset + row * stride;
      for (int rest = source.depth; rest > 0;) {
        if (room == 0) {
          Drain<kVectors>(sums, product.scales, out, product.out_row_stride);
          room = kFp16Terms / 2;
        }
        const int count = std::min(rest, room);
        float32x4_t left[kRows];
        for (int quads = count / 4; quads > 0; --quads, words += 4, weights += 16 * kVectors) {
          LY_UNROLL for (int r = 0; r < kRows; ++r) left[r] = LoadInOrder(words + r * stride);
          AddValues<8, kVectors>(left, weights, sums);
        }
        for (int single = count % 4; single > 0; --single, ++words, weights += 4 * kVectors) {
          LY_UNROLL for (int r = 0; r < kRows; ++r) left[r] = vld1q_dup_f32(words + r * stride);
          AddValues<2, kVectors>(left, weights, sums);
        }
        rest -= count;
        room -= count;
      }
    }
    Drain<kVectors>(sums, product.scales, out, product.out_row_stride);
  }
};

// Multiplies the rows from `row` on, in the tallest tiles that they fill.
template <class Tile, int kRows, int kVectors>
void MultiplyRowsOnNeon(const Product& product, int row) {
  for (; row + kRows - Tile::kLeastRows < product.rows; row += kRows)
    Tile::template Multiply<kRows, kVectors>(product, row);
  if constexpr (kRows > Tile::kLeastRows)
    MultiplyRowsOnNeon<Tile, kRows - Tile::kLeastRows, kVectors>(product, row);
}

template <class Tile>
void MultiplyOnNeon(const Product& product) {
  constexpr void (*kByWidth[])(const Product&, int) = {
      MultiplyRowsOnNeon<Tile, kTileRows, 1>, MultiplyRowsOnNeon<Tile, kTileRows, 2>,
      MultiplyRowsOnNeon<Tile, kTileRows, 3>, MultiplyRowsOnNeon<Tile, kTileRows, 4>};
  int64_t depth = 0;
  for (const Source& source : product.sources) depth += source.depth;
  Product one = product;
  for (int repeat = 0; repeat < product.repeats; ++repeat) {
    kByWidth[product.width / kLanes - 1](one, 0);
    one.source_offset += product.source_step;
    one.weights += depth * product.width;
    one.out += product.width;
  }
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
