#ifndef KERNELS_ROWS_CPU_ROWS_H_
#define KERNELS_ROWS_CPU_ROWS_H_

#include "kernels/rows/rows.h"

namespace libreyolo::kernels {

// Vectorised along each row.
void VectorRows(const RowArgs& args, ThreadPool& pool);
void VectorBf16Norm(const Bf16NormArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_ROWS_CPU_ROWS_H_
