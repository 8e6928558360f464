// A model as a static graph of operators. It holds no weights, only their names and shapes.
// Axes are in PyTorch's order; how they lie in memory is up to each back end.
#ifndef LIBREYOLO_GRAPH_GRAPH_H_
#define LIBREYOLO_GRAPH_GRAPH_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/dim.h"
#include "quant/quantizer.h"

namespace libreyolo {
class ThreadPool;
}  // namespace libreyolo

namespace libreyolo::graph {

// ops.h describes each, and op_table.cc holds its shape rule.
enum class Op {
  kInput,
  kParameter,
  kConstant,
  kPacked,
  kConv,
  kLinear,
  kMatMul,
  kBatchNorm,
  kMaxPool,
  kAveragePool,
  kUpsample,
  kResize,
  kMean,
  kBinExpectation,
  kSoftmax,
  kLayerNorm,
  kRmsNorm,
  kRowMax,
  kRowSum,
  kTopValues,
  kTopIndices,
  kGather,
  kAttention,
  kDeform,
  kGridSample,
  kCustom,
  kFakeQuant,
  kDetach,
  kExp,
  kLog,
  kSqrt,
  kSin,
  kAbs,
  kRelu,
  kSigmoid,
  kSilu,
  kGelu,
  kHardSwish,
  kPRelu,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
  kReshape,
  kPermute,
  kSlice,
  kConcat,
  kExpand,
};

// A linear layer has the defaults.
struct ConvOptions {
  int stride = 1, padding = 0, dilation = 1, groups = 1;
  int trailing_zeros = 0;  // Further padding below and to the right, 0 or 1, for even filters.

  // If set, these hold down the rows, and `stride` and `padding` only along them. Only the importer
  // sets them, and never for a layer that computes in integers.
  std::optional<int> row_stride, row_padding;

  bool axes_alike() const { return !row_stride && !row_padding; }
  Shape strides() const { return {row_stride.value_or(stride), stride}; }
  Shape paddings() const { return {row_padding.value_or(padding), padding}; }
  friend auto operator<=>(const ConvOptions&, const ConvOptions&) = default;
};

struct BatchNormOptions {
  float eps = 1e-5f, momentum = 0.1f;
  bool training = false;  // Uses the batch's statistics, and updates the running ones.
};

struct PoolOptions {
  int window = 1, stride = 1, padding = 0;
  int trailing_zeros = 0;  // Rows below and columns to the right, 0 or 1, if there is no padding.
};

struct ResizeOptions {
  bool align_corners = false;
};

struct NormOptions {
  float eps;
};

struct AttentionOptions {
  bool fused = true;  // Otherwise every back end runs it as two products and a softmax.
};

struct SampledLevel {
  int height, width;
  int points;  // For each query and head.
};
using SampledLevels = std::vector<SampledLevel>;

// The axis of a concatenation or a slice. A slice starts at `begin`.
struct AxisOptions {
  int axis = 0;
  int64_t begin = 0;
};

struct FakeQuantOptions {
  quant::Quantizer quantizer;
  bool int8_layer = false;  // Its readers have int8 weights, and so may compute in integers.
  bool of_weights = false;  // In training and in w8a8; otherwise weights are packed.
  bool short_rows = false;  // The largest level in a row of its readers' weights may be under 127.
};

// An operator that an importer brings along. Its operands are row-major floats, and it may throw.
// Only the cpu back end runs it.
using CustomFunction =
    std::function<void(std::span<float* const> inputs, float* output, ThreadPool& pool)>;
struct CustomOptions {
  std::string_view kind;  // Must outlive the graph.
  CustomFunction run;
};

// A quantized module's weights. They never change, so unlike parameters they are in the graph.
using Packed = std::shared_ptr<const quant::PackedWeight>;

using Axes = std::vector<int>;
using NodeId = int;

struct Node {
  Op op;
  std::vector<NodeId> inputs;
  Dims dims;
  std::variant<std::monostate, ConvOptions, BatchNormOptions, PoolOptions, NormOptions,
               AttentionOptions, SampledLevels, AxisOptions, Axes, Tensor, FakeQuantOptions, Packed,
               ResizeOptions, CustomOptions>
      options;
  // An input's or parameter's name, else the dotted name of the Python module, if there is one.
  std::string name;
  DType dtype = DType::kFloat32;
  bool constant = false;  // Depends on neither an input nor the batch. Graph::Add sets it.

  template <class Options>
  const Options& get() const {
    return std::get<Options>(options);
  }
};

class Graph;

// A node's result. Valid until its graph is moved or destroyed.
class Value {
 public:
  Value(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  const Dims& dims() const { return node().dims; }
  int dim(int axis) const { return static_cast<int>(dims().at(axis).fixed()); }

  // The axes of a feature map, which is [batch, channels, height, width].
  Dim batch() const { return dims()[0]; }
  int channels() const { return dim(1); }
  int height() const { return dim(2); }
  int width() const { return dim(3); }

  // The size of the last axis, as in [batch, tokens, features].
  int features() const { return static_cast<int>(dims().back().fixed()); }

  // Names the node and returns this value.
  Value Named(std::string name) const;

 private:
  Graph* graph_;
  NodeId id_;
};

struct Initializer {
  float low = 0, high = 0;    // Uniform between them.
  std::vector<float> values;  // Instead, if not empty.

  static Initializer Constant(float value) { return {value, value}; }
};

struct Parameter {
  std::string name;
  Shape shape;
  Initializer initializer;
  enum class Role {
    kTrained,
    kFrozen,  // A parameter to Python, which gets no gradient.
    kBuffer,
    kVariance,  // A buffer that cannot be negative.
    kCounter,   // An int64 buffer that no operator reads, and that old files lack.
  } role = Role::kTrained;
  std::vector<std::string> aliases;  // Further names of the same tensor.
};

// A Python module without children. Quantization recipes select from these.
struct Module {
  std::string name;
  std::string kind;  // Its class, such as "Conv2d".
};

// What a model declares, whether or not its graph uses it.
struct Declarations {
  std::vector<Parameter> parameters;
  std::vector<Module> modules;
};

enum class Mode { kInfer, kTrain };

struct Port {
  std::string name;
  NodeId node;
};

// Nodes come after their inputs.
class Graph {
 public:
  explicit Graph(Mode mode = Mode::kInfer) : mode_(mode) {}

  // No nodes yet, but the same mode and declarations.
  Graph EmptyCopy() const;

  Value Add(Node node);
  void AddOutput(std::string name, Value value);

  Mode mode() const { return mode_; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const std::vector<Port>& inputs() const { return inputs_; }
  // The shape of the first input at batch 1.
  Shape InputShape() const { return ShapeForBatch(nodes_[inputs_[0].node].dims, 1); }
  const std::vector<Port>& outputs() const { return outputs_; }
  const Declarations& declarations() const { return *declarations_; }

  // For each node, the nodes that read it, once per use. An output is read by kOutside.
  static constexpr NodeId kOutside = -1;
  std::vector<std::vector<NodeId>> Readers() const;

 private:
  friend class Scope;
  friend class Value;

  Mode mode_;
  std::deque<Node> nodes_;  // References stay valid while nodes are added.
  std::vector<Port> inputs_, outputs_;
  std::shared_ptr<Declarations> declarations_ = std::make_shared<Declarations>();
};

inline const Node& Value::node() const { return (*graph_)[id_]; }

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_GRAPH_H_
