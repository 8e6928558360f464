// Products of matrices that are both computed, as in attention that is not fused.
#ifndef KERNELS_MATMUL_MATMUL_H_
#define KERNELS_MATMUL_MATMUL_H_

#include "kernels/common/heads.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// output = left right, for each image and head. The rows of a matrix are the tokens of its Heads.
struct MatMulArgs {
  int batch = 0, heads = 0, rows = 0, inner = 0, columns = 0;
  Heads left, right, output;
};

void ReferenceMatMul(const MatMulArgs& args, ThreadPool& pool);

KernelSlot<MatMulArgs>& MatMulSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_MATMUL_MATMUL_H_
