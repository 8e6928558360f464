#ifndef KERNELS_MATMUL_CPU_MATMUL_H_
#define KERNELS_MATMUL_CPU_MATMUL_H_

#include "kernels/matmul/matmul.h"

namespace libreyolo::kernels {

void VectorMatMul(const MatMulArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_MATMUL_CPU_MATMUL_H_
