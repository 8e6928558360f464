// What each GPU thread of the deformable kernels does. It is also plain C++, so that a test can
// drive it over the launch grid without a GPU.
#ifndef KERNELS_DEFORM_CUDA_THREADS_H_
#define KERNELS_DEFORM_CUDA_THREADS_H_

#include <math.h>

#include <cstdint>

#include "quant/host_device.h"

namespace libreyolo::kernels::cuda {

// DeformBackwardArgs, flattened so that it can be a kernel's parameter.
struct DeformProblem {
  static constexpr int kMaxLevels = 16;
  struct Level {
    int height, width, first_token, points;
  };

  int batch, tokens, queries, heads, depth, points;
  bool discrete;
  Level levels[kMaxLevels];
  const float* value;
  int64_t batch_stride, token_stride, head_stride;
  const float *locations, *weights, *output_gradient;
  float *output, *value_gradient, *location_gradient, *weight_gradient;

  // A row is one head of one query.
  LY_HOST_DEVICE int64_t rows() const { return int64_t{batch} * queries * heads; }
  LY_HOST_DEVICE int64_t Image(int64_t row) const { return row / heads / queries; }
  LY_HOST_DEVICE const float* Values(int64_t row) const {
    return value + Image(row) * batch_stride + row % heads * head_stride;
  }
  LY_HOST_DEVICE const Level& LevelOf(int point) const {
    const Level* level = levels;
    for (; point >= level->points; ++level) point -= level->points;
    return *level;
  }
};

// Never fused with the next addition, which could move a sample from one pixel to the next.
LY_HOST_DEVICE inline float RoundedProduct(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

LY_HOST_DEVICE inline void Accumulate(float* sum, float term) {
#ifdef __CUDA_ARCH__
  atomicAdd(sum, term);
#else
  *sum += term;
#endif
}

// Calls `visit(token, share, x_slope, y_slope)` for each pixel of a sample that is inside its
// level. Returns false if the location is NaN.
template <class Visit>
LY_HOST_DEVICE bool ForEachPixel(const DeformProblem& p, int64_t row, int point, Visit visit) {
  const DeformProblem::Level& level = p.LevelOf(point);
  const float* location = p.locations + 2 * (row * p.points + point);
  const float width = static_cast<float>(level.width), height = static_cast<float>(level.height);
  const float across = RoundedProduct(location[0], width),
              down = RoundedProduct(location[1], height);
  if (across != across || down != down) return false;
  const auto token = [&](float x, float y) {
    return level.first_token + static_cast<int>(y) * level.width + static_cast<int>(x);
  };
  if (p.discrete) {
    visit(
        token(fminf(fmaxf(across + 0.5f, 0), width - 1), fminf(fmaxf(down + 0.5f, 0), height - 1)),
        1.0f, 0.0f, 0.0f);
    return true;
  }
  const float left = floorf(across - 0.5f), top = floorf(down - 0.5f);
  const float past_left = across - 0.5f - left, past_top = down - 0.5f - top;
  for (int corner = 0; corner < 4; ++corner) {
    const bool right = corner % 2, below = corner / 2;
    const float x = left + right, y = top + below;  // Floats, since far-off ones fit no integer.
    if (x < 0 || x >= width || y < 0 || y >= height) continue;
    const float x_share = right ? past_left : 1 - past_left;
    const float y_share = below ? past_top : 1 - past_top;
    visit(token(x, y), x_share * y_share, (right ? width : -width) * y_share,
          (below ? height : -height) * x_share);
  }
  return true;
}

// Each kernel below is `count` independent items. Neighbours are channels of one row where that is
// possible, so a warp reads and writes whole cache lines.

struct SumSamples {
  LY_HOST_DEVICE static int64_t count(const DeformProblem& p) { return p.rows() * p.depth; }
  LY_HOST_DEVICE static void Do(const DeformProblem& p, int64_t item) {
    const int64_t row = item / p.depth;
    const float* values = p.Values(row) + item % p.depth;
    p.output[item] = Sum(p, row, [&](int token) { return values[token * p.token_stride]; });
  }
  template <class ValueAt>
  LY_HOST_DEVICE static float Sum(const DeformProblem& p, int64_t row, ValueAt value_at) {
    float sum = 0;
    for (int point = 0; point < p.points; ++point) {
      float sample = 0;
      const bool defined = ForEachPixel(p, row, point, [&](int token, float share, float, float) {
        sample += share * value_at(token);
      });
      sum += defined ? p.weights[row * p.points + point] * sample : NAN;
    }
    return sum;
  }
};

struct ClearValueGradient {
  LY_HOST_DEVICE static int64_t count(const DeformProblem& p) {
    return int64_t{p.batch} * p.tokens * p.heads * p.depth;
  }
  LY_HOST_DEVICE static void Do(const DeformProblem& p, int64_t item) {
    p.value_gradient[item] = 0;
  }
};

struct ScatterValueGradient {
  LY_HOST_DEVICE static int64_t count(const DeformProblem& p) { return p.rows() * p.depth; }
  LY_HOST_DEVICE static void Do(const DeformProblem& p, int64_t item) {
    const int64_t row = item / p.depth, width = int64_t{p.heads} * p.depth;
    float* sums = p.value_gradient + p.Image(row) * p.tokens * width + item % width;
    for (int point = 0; point < p.points; ++point) {
      const float term = p.weights[row * p.points + point] * p.output_gradient[item];
      ForEachPixel(p, row, point, [&](int token, float share, float, float) {
        Accumulate(sums + token * width, share * term);
      });
    }
  }
};

// An item is a sample, so these gradients need no atomics and are reproducible.
struct DifferentiateSamples {
  LY_HOST_DEVICE static int64_t count(const DeformProblem& p) { return p.rows() * p.points; }
  LY_HOST_DEVICE static void Do(const DeformProblem& p, int64_t item) {
    const int64_t row = item / p.points;
    const float *values = p.Values(row), *incoming = p.output_gradient + row * p.depth;
    float by_weight = 0, by_x = 0, by_y = 0;
    const bool defined = ForEachPixel(p, row, static_cast<int>(item % p.points),
                                      [&](int token, float share, float x_slope, float y_slope) {
                                        float dot = 0;
                                        for (int i = 0; i < p.depth; ++i)
                                          dot += incoming[i] * values[token * p.token_stride + i];
                                        by_weight += share * dot;
                                        by_x += x_slope * dot;
                                        by_y += y_slope * dot;
                                      });
    p.weight_gradient[item] = defined ? by_weight : NAN;
    p.location_gradient[2 * item] = defined ? p.weights[item] * by_x : NAN;
    p.location_gradient[2 * item + 1] = defined ? p.weights[item] * by_y : NAN;
  }
};

inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxBlocks = 1 << 16;  // Beyond it, threads take several items.

// 0 if there is nothing to launch.
template <class Kernel>
int Blocks(const DeformProblem& p, int max_blocks = kMaxBlocks) {
  const int64_t blocks = (Kernel::count(p) + kBlockThreads - 1) / kBlockThreads;
  return blocks < max_blocks ? static_cast<int>(blocks) : max_blocks;
}

template <class Kernel>
LY_HOST_DEVICE void RunThread(const DeformProblem& p, int64_t blocks, int64_t block, int thread) {
  const int64_t count = Kernel::count(p);
  for (int64_t item = block * kBlockThreads + thread; item < count;
       item += blocks * kBlockThreads) {
    Kernel::Do(p, item);
  }
}

// The kernels of each pass, in the order of their launch.
template <class... Kernels>
struct Pass {};
using ForwardPass = Pass<SumSamples>;
using BackwardPass = Pass<ClearValueGradient, ScatterValueGradient, DifferentiateSamples>;

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_DEFORM_CUDA_THREADS_H_
