// The vectorised kernels for quantized weights.
#ifndef KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_
#define KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_

#include "kernels/quant/execute/execute.h"

namespace libreyolo::kernels {

// With AMX or VNNI, in bytes. Otherwise in pairs of int16, or if allowed, by Winograd in floats.
std::unique_ptr<Conv> Int8Conv(const Int8Layer& layer);
std::unique_ptr<Conv> ScaledInt8Conv(const ScaledInt8Layer& layer);

// Unpacks a panel of output channels at a time, into the cache.
std::unique_ptr<Conv> PackedLinear(const PackedLayer& layer);

void UnpackByTable(const UnpackArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_EXECUTE_CPU_EXECUTE_H_
