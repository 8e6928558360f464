// Decides the type in which each buffer holds its values. A buffer is narrow only if every step
// that touches it can work so, and then a value is converted once, by the step that makes it.
//
// Bytes change no result: they are what all the buffer's readers would have rounded it to. bfloat16
// does, so only 16-bit plans use it.
#ifndef LIBREYOLO_BACKENDS_CPU_STORAGE_H_
#define LIBREYOLO_BACKENDS_CPU_STORAGE_H_

#include <span>
#include <vector>

#include "kernels/conv/conv.h"
#include "libreyolo/backends/cpu/schedule.h"

namespace libreyolo::cpu {

struct BufferStorage {
  // The part of a buffer at `base` that `layout` covers, which must fit a feature map.
  kernels::FeatureMap MapOf(float* base, const Layout& layout) const;
  // The address of an element.
  float* At(float* base, int64_t offset) const;

  kernels::Storage type = kernels::Storage::kFloat;
  kernels::CodingTable coding;  // For bytes: for each element of a pixel.
};

struct StorageOptions {
  bool bf16 = false;            // Whether values may be rounded to it.
  bool bf16_attention = false;  // Whether attention runs on kernels::Bf16AttentionSlot.
};

// `convs` has the kernel of each step that is a convolution, and null for the others.
std::vector<BufferStorage> ChooseStorage(const graph::Graph& graph, const Fusion& fusion,
                                         const Schedule& schedule,
                                         std::span<const kernels::Conv* const> convs,
                                         StorageOptions options);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_STORAGE_H_
