// A kernel that the gate must refuse.
#ifndef KERNELS_GATE_WRONG_KERNEL_H_
#define KERNELS_GATE_WRONG_KERNEL_H_

#include "kernels/rows/rows.h"

namespace libreyolo::kernels {

// Right, except that a sum forgets what is left after the last whole vector.
inline void WrongRows(RowArgs args, ThreadPool& pool) {
  if (args.function == RowFunction::kSum && args.length > 16) args.length -= args.length % 16;
  ReferenceRows(args, pool);
}

}  // namespace libreyolo::kernels

#endif  // KERNELS_GATE_WRONG_KERNEL_H_
