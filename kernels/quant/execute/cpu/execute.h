// The vectorised kernels for quantized weights.
#ifndef KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_
#define KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_

#include "kernels/quant/execute/execute.h"

namespace libreyolo::kernels {

// With VNNI, in bytes. Otherwise in pairs of int16, since AVX2's product of bytes saturates.
std::unique_ptr<Conv> Int8Conv(const Int8Layer& layer);

// Unpacks a panel of output channels at a time, into the cache.
std::unique_ptr<Conv> PackedLinear(const PackedLayer& layer);

void UnpackByTable(const UnpackArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_
