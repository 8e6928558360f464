#include "kernels/matmul/matmul.h"

namespace libreyolo::kernels {

void ReferenceMatMul(const MatMulArgs& args, ThreadPool& pool) {
  pool.ParallelFor(int64_t{args.batch} * args.heads, [&](int64_t matrix) {
    const int64_t image = matrix / args.heads, head = matrix % args.heads;
    for (int row = 0; row < args.rows; ++row) {
      for (int column = 0; column < args.columns; ++column) {
        double sum = 0;
        for (int i = 0; i < args.inner; ++i) {
          sum += double{args.left.At(image, row, head)[i]} * args.right.At(image, i, head)[column];
        }
        args.output.At(image, row, head)[column] = static_cast<float>(sum);
      }
    }
  });
}

}  // namespace libreyolo::kernels
