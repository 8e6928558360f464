#include "importers/onnx/rules.h"

#include <algorithm>
#include <map>

#include "onnx/onnx_pb.h"

namespace libreyolo::importer {
namespace {

int64_t Bounded(int64_t value) { return std::clamp(value, -(int64_t{1} << 60), int64_t{1} << 60); }

const std::map<std::string_view, Rule>& AllRules() {
  static const auto* const rules = [] {
    auto* all = new std::map<std::string_view, Rule>;
    for (const auto table :
         {ElementwiseRules, ShapeRules, IndexRules, ReductionRules, WindowRules, SamplingRules}) {
      for (const Rule& rule : table()) all->emplace(rule.name, rule);
    }
    return all;
  }();
  return *rules;
}

}  // namespace

const Symbol& Call::operator[](int input) const {
  if (input >= count() || !inputs_[input]) Refuse("input ", input, " is missing");
  return *inputs_[input];
}

const Symbol& Call::Floats(int input) const {
  const Symbol& x = (*this)[input];
  if (!x.is_float()) Unsupported("it is not supported for ", DTypeName(x.type));
  return x;
}

int Call::outputs() const {
  int count = node_.output_size();
  while (count > 0 && node_.output(count - 1).empty()) --count;
  return count;
}

const onnx::AttributeProto* Call::Find(std::string_view attribute) const {
  for (const onnx::AttributeProto& candidate : node_.attribute()) {
    if (candidate.name() == attribute) return &candidate;
  }
  return nullptr;
}

int64_t Call::Integer(std::string_view attribute, std::optional<int64_t> otherwise) const {
  if (const auto* found = Find(attribute)) return Bounded(found->i());
  if (!otherwise) Refuse("the attribute ", attribute, " is missing");
  return *otherwise;
}

Shape Call::Integers(std::string_view attribute, Shape otherwise) const {
  const auto* found = Find(attribute);
  if (!found) return otherwise;
  Shape values;
  for (const int64_t value : found->ints()) values.push_back(Bounded(value));
  return values;
}

double Call::Number(std::string_view attribute, double otherwise) const {
  const auto* found = Find(attribute);
  return found ? found->f() : otherwise;
}

std::vector<double> Call::Numbers(std::string_view attribute) const {
  const auto* found = Find(attribute);
  return found ? std::vector<double>(found->floats().begin(), found->floats().end())
               : std::vector<double>();
}

std::string Call::Text(std::string_view attribute, std::string_view otherwise) const {
  const auto* found = Find(attribute);
  return std::string(found ? found->s() : otherwise);
}

Symbol Call::TensorAttribute(std::string_view attribute) const {
  const auto* found = Find(attribute);
  if (!found) Refuse("the attribute ", attribute, " is missing");
  return file_.SymbolOf(found->t());
}

std::optional<Shape> Call::List(std::string_view attribute, int input) const {
  if (has(input)) return (*this)[input].Integers();
  return Has(attribute) ? std::optional(Integers(attribute)) : std::nullopt;
}

std::string OperatorName(const onnx::NodeProto& node) {
  const bool own = node.domain().empty() || node.domain() == "ai.onnx";
  return own ? node.op_type() : absl::StrCat(node.domain(), ".", node.op_type());
}

const Rule* FindRule(std::string_view name) {
  const auto found = AllRules().find(name);
  return found == AllRules().end() ? nullptr : &found->second;
}

}  // namespace libreyolo::importer
