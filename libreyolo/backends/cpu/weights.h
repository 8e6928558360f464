#ifndef LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
#define LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "kernels/conv/conv.h"
#include "kernels/registry.h"
#include "libreyolo/backends/cpu/fusion.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

enum class KernelSet {
  kFast,       // Those that the registry chooses.
  kReference,  // Plain loops and no fusion, to check the fast ones against.
};

// Layers that are ready to run, by a key that describes their weights and options. Thread-safe.
class PackedLayers {
 public:
  // Calls `pack` the first time. The result lives as long as this object.
  const kernels::Conv& Get(std::string key,
                           absl::FunctionRef<std::unique_ptr<kernels::Conv>()> pack);

 private:
  struct Entry {
    std::mutex packing;
    std::unique_ptr<kernels::Conv> conv;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

// A model's parameters and their packed forms, which all its plans share. Thread-safe.
class Weights {
 public:
  explicit Weights(StateDict parameters, KernelSet kernel_set = KernelSet::kFast, bool half = false,
                   std::shared_ptr<PackedLayers> shared = nullptr);

  const StateDict& parameters() const { return parameters_; }
  KernelSet kernels() const { return kernels_; }
  // Whether its plans may round to 16 bits, and whether this CPU then also multiplies in them.
  bool half() const { return half_; }
  bool multiplies_bf16() const { return multiplies_bf16_; }
  // Whether the registry has changed since, so that other kernels may be chosen now.
  bool stale() const { return generation_ != kernels::RegistryGeneration(); }

  template <class Slot, class Args>
  typename Slot::Choice Choose(Slot& slot, const Args& args) const {
    return kernels_ == KernelSet::kReference ? slot.Reference() : slot.Resolve(args);
  }

  // Packs on first use. The kernel lives as long as this object.
  const kernels::Conv& Packed(const graph::Graph& graph, const FusedConv& fused,
                              int64_t output_pixels, bool network_is_quantized);

 private:
  std::unique_ptr<kernels::Conv> Pack(const graph::Graph& graph, const FusedConv& fused,
                                      bool few_pixels, bool network_is_quantized) const;
  std::unique_ptr<kernels::Conv> PackInt8(const graph::Graph& graph, const FusedConv& fused,
                                          const kernels::ConvLayer& layer,
                                          std::optional<kernels::ConvLayer> depthwise) const;

  const StateDict parameters_;
  bool half_, multiplies_bf16_;
  KernelSet kernels_;
  uint64_t generation_;
  PackedLayers own_;
  const std::shared_ptr<PackedLayers> shared_;  // With other models, if not null.
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
