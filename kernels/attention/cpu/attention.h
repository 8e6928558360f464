#ifndef KERNELS_ATTENTION_CPU_ATTENTION_H_
#define KERNELS_ATTENTION_CPU_ATTENTION_H_

#include "kernels/attention/attention.h"

namespace libreyolo::kernels {

// Vectorised and fused: scores exist one tile at a time, so memory does not grow with the tokens.
void TiledAttention(const AttentionArgs& args, ThreadPool& pool);

// The same design on the microkernels for bfloat16. Without one, it multiplies the rounded values
// in floats.
void TiledBf16Attention(const Bf16AttentionArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_ATTENTION_CPU_ATTENTION_H_
