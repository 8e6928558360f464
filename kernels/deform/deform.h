// Multi-scale deformable attention: each query sums a few weighted samples of feature maps.
#ifndef KERNELS_DEFORM_DEFORM_H_
#define KERNELS_DEFORM_DEFORM_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/common/heads.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// A location (x, y) runs from 0 to 1 across its level. One that is NaN gives NaN.
enum class Sampling {
  kBilinear,  // At (x * width - 0.5, y * height - 0.5), with zeros around the level.
  kDiscrete,  // The pixel (x * width + 0.5, y * height + 0.5), rounded down and kept inside.
};

struct DeformLevel {
  int height = 0, width = 0;
  int points = 0;  // Samples of this level for each query and head.
};

struct DeformShape {
  int batch = 0, tokens = 0, queries = 0, heads = 0, depth = 0;
  std::vector<DeformLevel> levels;  // They lie one after another along the tokens, row by row.
  Sampling sampling = Sampling::kBilinear;

  // The number of sampling points over all levels.
  int points() const;
};

template <class T>
struct BasicDeformArgs {
  DeformShape shape;
  BasicHeads<T> value;           // [batch, tokens, heads, depth], finite.
  const T* locations = nullptr;  // [batch, queries, heads, points, 2]
  const T* weights = nullptr;    // [batch, queries, heads, points]
  T* output = nullptr;           // [batch, queries, heads, depth]
};

// Each gradient is dense, has the shape of its operand and is overwritten.
template <class T>
struct BasicDeformBackwardArgs {
  BasicDeformArgs<T> forward;  // Its output is not used.
  const T* output_gradient = nullptr;
  T *value_gradient = nullptr, *location_gradient = nullptr, *weight_gradient = nullptr;
};

using DeformArgs = BasicDeformArgs<float>;
using DeformBackwardArgs = BasicDeformBackwardArgs<float>;

// Refuses levels that do not add up to the tokens, negative sizes, and an image of values that
// spans 2^31 elements or more. Every kernel aborts on what this refuses, rather than read astray.
template <class T>
absl::Status Validate(const BasicDeformArgs<T>& args);

// For float and double.
template <class T>
void ReferenceDeform(const BasicDeformArgs<T>& args, ThreadPool& pool);
template <class T>
void ReferenceDeformBackward(const BasicDeformBackwardArgs<T>& args, ThreadPool& pool);

KernelSlot<DeformArgs>& DeformSlot();
KernelSlot<DeformBackwardArgs>& DeformBackwardSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_DEFORM_DEFORM_H_
