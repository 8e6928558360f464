#ifndef KERNELS_GATE_RANDOM_HEADS_H_
#define KERNELS_GATE_RANDOM_HEADS_H_

#include <algorithm>
#include <cmath>

#include "kernels/common/heads.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {

// Random values in a random layout. NaN lies around and between them, so a stray read shows.
struct RandomHeads {
  RandomHeads(Trial& trial, int batch, int tokens, int count, int depth) {
    constexpr int kMargin = 64;
    const int64_t run = depth + trial.Pick({0, 0, 0, 5}), gap = trial.Pick({0, 0, 9});
    const bool heads_outside = trial.Pick({false, false, true});
    heads.token_stride = heads_outside ? run : count * run + gap;
    heads.head_stride = heads_outside ? tokens * run + gap : run;
    heads.batch_stride = heads_outside ? count * heads.head_stride : tokens * heads.token_stride;
    memory = Tensor::Uninitialized(DType::kFloat32, {batch * heads.batch_stride + 2 * kMargin});
    std::ranges::fill(memory.floats(), NAN);
    heads.data = memory.floats().data() + kMargin;
    const Tensor values = RandomTensor(trial.random(), {batch, tokens, count, depth});
    const float* next = values.floats().data();
    for (int row = 0; row < batch * tokens * count; ++row, next += depth) {
      std::copy_n(next, depth, heads.At(row / count / tokens, row / count % tokens, row % count));
    }
  }

  Tensor memory;
  Heads heads;
};

}  // namespace libreyolo::kernels

#endif  // KERNELS_GATE_RANDOM_HEADS_H_
