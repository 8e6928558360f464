// The tensors of prepared and finalized checkpoints.
#ifndef LIBREYOLO_QUANTIZE_STATES_H_
#define LIBREYOLO_QUANTIZE_STATES_H_

#include <map>
#include <optional>
#include <span>

#include "libreyolo/graph/passes/quantize.h"
#include "libreyolo/quantize/manifest.h"
#include "quant/balanced_rounding.h"

namespace libreyolo::quantize {

using Ranges =
    std::map<std::string, quant::Range, std::less<>>;  // By module, if it was calibrated.

// How the input of a module of w8a8 is rounded.
struct Smoothing {
  Tensor factors;                       // As in graph::QuantizedModule.
  float zero_point = 0;                 // For a convolution.
  std::vector<quant::Moments> moments;  // Of each input channel times its factor. No file has them.
};
using Smoothings = std::map<std::string, Smoothing, std::less<>>;

// The modules of a w8a8 file, which are those that have factors in it.
std::vector<Module> SmoothedModules(const graph::Declarations& declarations,
                                    const StateDict& tensors);

// From the float weights in `tensors`, which are finite.
graph::QuantizedModules Pack(const quant::Recipe& recipe, std::span<const Module> modules,
                             const StateDict& tensors, const Ranges& ranges);
graph::QuantizedModules Pack(std::span<const Module> modules, const StateDict& tensors,
                             const Smoothings& smoothings);

// Either state is packed, so that both give the same results. Errors name the tensor.
absl::StatusOr<graph::QuantizedModules> ReadModules(const Manifest& manifest,
                                                    std::span<const Module> modules,
                                                    const StateDict& tensors);

// Adds the modules' buffers to float tensors, or casts them.
StateDict Prepared(const quant::Recipe& recipe, std::span<const Module> modules,
                   const StateDict& tensors, const Ranges& ranges);
// For w8a8, whose prepared files also hold the codes, since those depend on the calibration.
StateDict Prepared(const graph::QuantizedModules& packed, const StateDict& tensors);

// Replaces the weights of either state by their packed form. Other float tensors become
// `remainder`, unless they would overflow it.
StateDict Finalized(std::span<const Module> modules, const graph::QuantizedModules& packed,
                    const StateDict& tensors, DType remainder);

// Plain fp32 tensors: the prepared weights, or the unpacked ones.
StateDict Dequantized(std::span<const Module> modules, const graph::QuantizedModules& packed,
                      const StateDict& tensors);

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_STATES_H_
