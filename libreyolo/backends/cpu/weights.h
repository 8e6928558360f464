#ifndef LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
#define LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "kernels/conv/conv.h"
#include "libreyolo/backends/cpu/fusion.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

enum class KernelSet {
  kFast,
  kReference,  // Plain loops and no fusion, to check the fast ones against.
};

// A model's parameters and their packed forms, which all its plans share. Thread-safe.
class Weights {
 public:
  explicit Weights(StateDict parameters, KernelSet kernels = KernelSet::kFast)
      : parameters_(std::move(parameters)), kernels_(kernels) {}

  const StateDict& parameters() const { return parameters_; }
  KernelSet kernels() const { return kernels_; }

  // Packs on first use. The kernel lives as long as this object.
  const kernels::Conv& Packed(const graph::Graph& graph, const FusedConv& fused);

 private:
  struct Entry {
    std::mutex packing;
    std::unique_ptr<kernels::Conv> conv;
  };

  const StateDict parameters_;
  const KernelSet kernels_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_WEIGHTS_H_
