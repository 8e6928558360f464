#ifndef KERNELS_DEFORM_CPU_DEFORM_H_
#define KERNELS_DEFORM_CPU_DEFORM_H_

#include "kernels/deform/deform.h"

namespace libreyolo::kernels {

// Vectorised across samples to find their pixels, and then across channels to sum them.
void VectorDeform(const DeformArgs& args, ThreadPool& pool);

// One thread adds up each head's value gradient, in a fixed order, so it needs no atomics.
void VectorDeformBackward(const DeformBackwardArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_DEFORM_CPU_DEFORM_H_
