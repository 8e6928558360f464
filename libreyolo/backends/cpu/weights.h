#ifndef LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
#define LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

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

// A model's parameters and their packed forms, which all its plans share. Thread-safe.
class Weights {
 public:
  explicit Weights(StateDict parameters, KernelSet kernel_set = KernelSet::kFast,
                   bool allow_bf16 = false);

  const StateDict& parameters() const { return parameters_; }
  bool allow_bf16() const { return allow_bf16_; }
  KernelSet kernels() const { return kernels_; }
  // Whether the registry has changed since, so that other kernels may be chosen now.
  bool stale() const { return generation_ != kernels::RegistryGeneration(); }

  template <class Slot, class Args>
  typename Slot::Choice Choose(Slot& slot, const Args& args) const {
    return kernels_ == KernelSet::kReference ? slot.Reference() : slot.Resolve(args);
  }

  // Packs on first use. The kernel lives as long as this object.
  const kernels::Conv& Packed(const graph::Graph& graph, const FusedConv& fused,
                              int64_t output_pixels);

 private:
  struct Entry {
    std::mutex packing;
    std::unique_ptr<kernels::Conv> conv;
  };

  const StateDict parameters_;
  bool allow_bf16_;
  KernelSet kernels_;
  uint64_t generation_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
