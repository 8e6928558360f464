#ifndef KERNELS_POOL_CPU_POOL_H_
#define KERNELS_POOL_CPU_POOL_H_

#include "kernels/pool/pool.h"

namespace libreyolo::kernels {

// Vectorised. Pools down the columns and then along the row, in time linear in the window.
void SeparablePool(const PoolArgs& args, ThreadPool& pool);
void SeparableNarrowPool(const NarrowPoolArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_POOL_CPU_POOL_H_
