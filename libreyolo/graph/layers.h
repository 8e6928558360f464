// Operators that own parameters, declared under Python's module names.
//
//   Value ConvBnAct(const Scope& s, Value x, int width) {
//     return Silu(s / "act", BatchNorm(s / "bn", Conv(s / "conv", x, width, {.size = 3})));
//   }
#ifndef LIBREYOLO_GRAPH_LAYERS_H_
#define LIBREYOLO_GRAPH_LAYERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/graph/graph.h"
#include "libreyolo/graph/ops.h"

namespace libreyolo::graph {

// A place in Python's tree of modules.
class Scope {
 public:
  explicit Scope(Graph& graph) : graph_(&graph) {}

  Scope operator/(std::string_view child) const;
  Scope operator/(int child) const;
  // The same module, whose parameters checkpoints also hold under `other`.
  Scope TiedTo(const Scope& other) const;

  Graph& graph() const { return *graph_; }
  const std::string& name() const { return name_; }
  bool training() const { return graph_->mode() == Mode::kTrain; }

  // Declares a module without children here.
  void DeclareModule(std::string kind) const;
  Value DeclareParameter(std::string_view name, Shape shape, Initializer initializer,
                         Parameter::Role role = Parameter::Role::kTrained) const;

 private:
  Graph* graph_;
  std::string name_;
  std::vector<std::string> aliases_;
};

// A square filter, padded by half its size.
struct ConvLayerOptions {
  int size = 1;
  int stride = 1;
  int groups = 1;
  bool bias = false;
  std::optional<float> initial_bias;  // PyTorch's random default otherwise.
};

Value Conv(const Scope& scope, Value x, int channels, const ConvLayerOptions& options = {});
Value BatchNorm(const Scope& scope, Value x, BatchNormOptions options = {});
Value MaxPool(const Scope& scope, Value x, PoolOptions options);
Value Upsample(const Scope& scope, Value x, int factor);
Value Silu(const Scope& scope, Value x);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_LAYERS_H_
