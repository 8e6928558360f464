#ifndef KERNELS_RESIZE_CPU_RESIZE_H_
#define KERNELS_RESIZE_CPU_RESIZE_H_

#include "kernels/resize/resize.h"

namespace libreyolo::kernels {

// Each thread keeps its scratch memory, so a call allocates only if it needs more than those
// before.
void VectorResize(const ResizeArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_RESIZE_CPU_RESIZE_H_
