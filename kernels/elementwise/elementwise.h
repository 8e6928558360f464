// Arithmetic on each element of strided arrays. With kCopy it also transposes and repeats.
#ifndef KERNELS_ELEMENTWISE_ELEMENTWISE_H_
#define KERNELS_ELEMENTWISE_ELEMENTWISE_H_

#include <cstdint>
#include <vector>

#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"

namespace libreyolo::kernels {

enum class Function {
  kCopy,
  kExp,
  kSqrt,
  kRelu,
  kSigmoid,
  kSilu,
  kGelu,
  kLog,
  kSin,  // For angles of up to 39,000.
  kAbs,
  kHardSwish,
  kAdd,  // From here on they take two operands.
  kSubtract,
  kMultiply,
  kDivide,
  kPRelu,    // a, times b where it is negative.
  kMinimum,  // These two keep a NaN in the first operand.
  kMaximum,
};
inline constexpr int kFunctionCount = static_cast<int>(Function::kMaximum) + 1;

// output = function(a, b), as the fewest loops that reach every element.
struct ElementwiseArgs {
  // The operands broadcast to the output, which overlaps neither. Give a lone operand twice.
  ElementwiseArgs(Function function, const View& a, const View& b, const View& output);

  struct Loop {
    int64_t count, a_step, b_step, out_step;
  };

  Function function;
  const float *a, *b;
  float* output;
  std::vector<Loop> loops;  // Outermost first; at least one.
};

void ReferenceElementwise(const ElementwiseArgs& args, ThreadPool& pool);

KernelSlot<ElementwiseArgs>& ElementwiseSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_ELEMENTWISE_ELEMENTWISE_H_
