// The vectorised simulation, for every quantizer.
#ifndef KERNELS_QUANT_SIMULATE_CPU_SIMULATE_H_
#define KERNELS_QUANT_SIMULATE_CPU_SIMULATE_H_

#include "kernels/quant/simulate/simulate.h"

namespace libreyolo::kernels {

void VectorSimulate(const quant::Simulation& job, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_SIMULATE_CPU_SIMULATE_H_
