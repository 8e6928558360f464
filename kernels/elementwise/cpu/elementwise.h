#ifndef KERNELS_ELEMENTWISE_CPU_ELEMENTWISE_H_
#define KERNELS_ELEMENTWISE_CPU_ELEMENTWISE_H_

#include "kernels/elementwise/elementwise.h"

namespace libreyolo::kernels {

// Exact for copies, square roots and the four arithmetic operations, on every instruction set.
void VectorElementwise(const ElementwiseArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_ELEMENTWISE_CPU_ELEMENTWISE_H_
