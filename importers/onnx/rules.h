// The rule that lowers each ONNX operator to functions on symbols. A new operator is a row in the
// table of one of the *_rules.cc files.
#ifndef IMPORTERS_ONNX_RULES_H_
#define IMPORTERS_ONNX_RULES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importers/onnx/file.h"
#include "importers/onnx/symbol.h"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace libreyolo::importer {

// A node with its operands.
class Call {
 public:
  Call(const File& file, const onnx::NodeProto& node, std::vector<std::optional<Symbol>> inputs)
      : file_(file), node_(node), inputs_(std::move(inputs)) {}

  int opset() const { return file_.opset; }
  int count() const { return static_cast<int>(inputs_.size()); }
  bool has(int input) const { return input < count() && inputs_[input]; }
  const Symbol& operator[](int input) const;
  // Refuses an operand that is not of floats.
  const Symbol& Floats(int input) const;
  int outputs() const;

  bool Has(std::string_view attribute) const { return Find(attribute) != nullptr; }
  // Integers are clamped as Symbol::Integers does. Without `otherwise`, the attribute is required.
  int64_t Integer(std::string_view attribute, std::optional<int64_t> otherwise = {}) const;
  Shape Integers(std::string_view attribute, Shape otherwise = {}) const;
  double Number(std::string_view attribute, double otherwise) const;
  std::vector<double> Numbers(std::string_view attribute) const;
  std::string Text(std::string_view attribute, std::string_view otherwise = "") const;
  Symbol TensorAttribute(std::string_view attribute) const;
  // A list that older opsets give as an attribute, and newer ones as an operand.
  std::optional<Shape> List(std::string_view attribute, int input) const;

 private:
  const onnx::AttributeProto* Find(std::string_view attribute) const;

  const File& file_;
  const onnx::NodeProto& node_;
  const std::vector<std::optional<Symbol>> inputs_;
};

// A rule's results. Most give one.
struct Lowered : Symbols {
  Lowered(Symbol only) : Symbols{std::move(only)} {}
  Lowered(Symbols several) : Symbols(std::move(several)) {}
};

struct Rule {
  std::string_view name;  // With its domain in front, unless that is ONNX's own.
  Lowered (*lower)(const Call& call);
};

std::span<const Rule> ElementwiseRules();
std::span<const Rule> ShapeRules();
std::span<const Rule> IndexRules();
std::span<const Rule> ReductionRules();
std::span<const Rule> WindowRules();
std::span<const Rule> SamplingRules();

std::string OperatorName(const onnx::NodeProto& node);
// Null if there is none.
const Rule* FindRule(std::string_view name);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_RULES_H_
