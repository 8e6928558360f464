// Rounding floats as quantization would, and the straight-through gradient of that.
#ifndef KERNELS_QUANT_SIMULATE_SIMULATE_H_
#define KERNELS_QUANT_SIMULATE_SIMULATE_H_

#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"
#include "quant/arithmetic.h"

namespace libreyolo::kernels {

using SimulateSlot = KernelSlot<quant::Simulation>;

void ReferenceSimulate(const quant::Simulation& job, ThreadPool& pool);

// Successive rounds of a trial get each kind of quantizer.
quant::Quantizer AnyQuantizer(const Trial& trial);

// Draws a case for a quantizer like `quantizer`, and demands equal results.
void CompareSimulation(Trial& trial, quant::Quantizer quantizer,
                       const SimulateSlot::Function& kernel);

SimulateSlot& Int8PerChannelSlot();
SimulateSlot& Int8AffineSlot();
SimulateSlot& Fp8Slot();
SimulateSlot& IntGroupedSlot();
SimulateSlot& Nvfp4WeightSlot();
SimulateSlot& Nvfp4DynamicSlot();
SimulateSlot& Mxfp4WeightSlot();
SimulateSlot& Mxfp4DynamicSlot();

// The slot for a module's input.
SimulateSlot& InputSlot(const quant::Quantizer& quantizer);
// And for its weights, while they are trained.
SimulateSlot& WeightSlot(const quant::Quantizer& quantizer);

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_SIMULATE_SIMULATE_H_
