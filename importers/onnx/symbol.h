// A tensor of an ONNX graph while that is being imported. Its shape is always known. Its elements
// are either known too, or computed by a node of our graph. Every function on symbols folds known
// operands at once, and adds nodes for the others.
#ifndef IMPORTERS_ONNX_SYMBOL_H_
#define IMPORTERS_ONNX_SYMBOL_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "importers/onnx/refusal.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::importer {

inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t{1} << 30;
inline constexpr int64_t kMaxKnownElements = int64_t{1} << 28;
// The graph holds integers as floats, which are exact up to here.
inline constexpr double kMaxExactInteger = 1 << 24;

// Thrown by what needs the elements of a symbol that the graph computes.
struct NotKnown {};

// Elements in row-major order, which are floats or doubles.
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : data_(tensor.bytes().data()), wide_(tensor.dtype() == DType::kFloat64) {}
  explicit Elements(float* data) : data_(data) {}

  double operator[](int64_t i) const {
    return wide_ ? static_cast<double*>(data_)[i] : static_cast<float*>(data_)[i];
  }
  void Set(int64_t i, double value) const {
    if (wide_) {
      static_cast<double*>(data_)[i] = value;
    } else {
      static_cast<float*>(data_)[i] = static_cast<float>(value);
    }
  }
  // Requires that the type is kFloat32.
  float* floats() const { return static_cast<float*>(data_); }

 private:
  void* data_;
  bool wide_ = false;
};

class Builder;

struct Symbol {
  DType type = DType::kFloat32;  // As the file has it.
  Shape shape;
  // If known: kFloat32 for the floats of up to 32 bits, and kFloat64 for every other type. A symbol
  // without elements is always known.
  Tensor data;
  Builder* builder = nullptr;  // Otherwise.
  graph::NodeId node = 0;

  bool known() const { return builder == nullptr; }
  bool is_float() const { return IsFloat(type); }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return ElementCount(shape); }
  // Counts a negative `axis` from the end, and refuses one that does not exist.
  int Axis(int64_t axis) const;
  // The product of the sides from `begin` to before `end`.
  int64_t Count(int begin, int end) const;

  // These throw NotKnown.
  Elements elements() const;
  std::vector<double> Numbers() const;
  Shape Integers() const;  // Clamped to 2^60, which still means "to the end".
  double Number() const;
  int64_t Integer() const;
};
using Symbols = std::vector<Symbol>;

// Collects the graph and its weights.
class Builder {
 public:
  static constexpr int kMaxNodes = 200'000;
  static constexpr int kMaxDepth = 4'000;  // The passes over a graph recurse this far.

  Symbol Input(std::string name, DType type, const Shape& shape);
  graph::Value ValueOf(const Symbol& symbol);
  // `node` has all but its inputs.
  Symbol Add(graph::Node node, std::span<const Symbol> inputs, DType type);

  graph::Graph graph;
  StateDict parameters;
  std::string name;  // For the nodes that are added from now on.

 private:
  std::vector<int> depths_;
};

// Refuses a negative side, or too many axes or elements.
void CheckShape(const Shape& shape);
// Refuses integers that may have lost bits on their way into floats.
void CheckExact(const float* values, int64_t count);

Symbol Zeros(DType type, Shape shape);
Symbol Table(DType type, Shape shape, absl::FunctionRef<double(int64_t)> element);
Symbol Scalar(double value, DType type = DType::kFloat32);
Symbol IntegerList(const Shape& values);

// Between a symbol that is known and a tensor of its own type.
Symbol FromTensor(const Tensor& tensor);
Tensor ToTensor(const Symbol& symbol);

// One of the engine's operators, on floats. `dims` is as for graph::TryApply. Operands after the
// first are weights if they are known.
Symbol Apply(graph::Op op, const Symbols& inputs, decltype(graph::Node::options) options = {},
             const Shape& dims = {});

// An operator that the engine lacks. `run` is copied into the graph.
using CustomRun = std::function<void(std::span<const Elements> in, Elements out, ThreadPool&)>;
Symbol Custom(std::string_view kind, const Symbols& inputs, DType type, const Shape& shape,
              CustomRun run);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_SYMBOL_H_
