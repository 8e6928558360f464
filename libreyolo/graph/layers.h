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

  // The same module, called once more if `again`: it then declares nothing.
  Scope Again(bool again) const;
  // The same module, whose parameters are not trained if `frozen`.
  Scope Frozen(bool frozen = true) const;

  Graph& graph() const { return *graph_; }
  const std::string& name() const { return name_; }
  bool training() const { return graph_->mode() == Mode::kTrain; }

  // Declares a module without children here.
  void DeclareModule(std::string_view kind) const;
  Value DeclareParameter(std::string_view name, Shape shape, Initializer initializer,
                         Parameter::Role role = Parameter::Role::kTrained) const;

 private:
  Graph* graph_;
  std::string name_;
  std::vector<std::string> aliases_;
  bool again_ = false, frozen_ = false;
};

// A square filter, padded so that at stride 1 the size stays. An even one is padded only at the
// end.
struct ConvLayerOptions {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int groups = 1;
  bool bias = false;
  std::optional<float> initial_bias;  // PyTorch's random default otherwise.
  std::optional<int> padding;         // On every side, in place of that.
  bool pads_end = false;              // One more row and column of zeros after it.
};

struct LinearOptions {
  std::optional<float> initial_bias;
  std::string_view kind = "Linear";
  bool bias = true;
};

struct BatchNormLayerOptions {
  float eps = 1e-5f, momentum = 0.1f;
  bool frozen = false;  // Everything is a buffer, and training uses the stored statistics.
};

enum class Activation { kNone, kRelu, kSilu, kGelu };

Value Conv(const Scope& scope, Value x, int channels, const ConvLayerOptions& options = {});
// A convolution with a bias, of squares that do not overlap.
Value PatchEmbedding(const Scope& scope, Value x, int channels, int patch);
Value Linear(const Scope& scope, Value x, int features, const LinearOptions& options = {});
// The whole table, [count, features].
Value Embedding(const Scope& scope, int count, int features);
Value BatchNorm(const Scope& scope, Value x, const BatchNormLayerOptions& options = {},
                std::string_view kind = "BatchNorm2d");
Value LayerNorm(const Scope& scope, Value x, float eps = 1e-5f);
Value RmsNorm(const Scope& scope, Value x, float eps = 1e-6f);
Value MaxPool(const Scope& scope, Value x, PoolOptions options);
Value Upsample(const Scope& scope, Value x, int factor);

void DeclareActivation(const Scope& scope, Activation activation);
Value Activate(Value x, Activation activation);
Value Activate(const Scope& scope, Value x, Activation activation);
inline Value Silu(const Scope& scope, Value x) { return Activate(scope, x, Activation::kSilu); }

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_LAYERS_H_
