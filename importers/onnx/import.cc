#include "importers/onnx/import.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/strip.h"
#include "importers/onnx/recognize.h"
#include "onnx/onnx_pb.h"

namespace libreyolo::importer {
namespace {

using Nodes = std::vector<const onnx::NodeProto*>;
using Names = std::set<std::string_view>;

std::string Describe(const onnx::NodeProto& node) {
  const std::string& name =
      node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  return absl::StrCat("node \"", name, "\" (", OperatorName(node), ")");
}

// Calls `visit` for a node and for all those in its branches.
void WithNested(const onnx::NodeProto& node,
                absl::FunctionRef<void(const onnx::NodeProto&)> visit) {
  visit(node);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const onnx::NodeProto& inner : attribute.g().node()) WithNested(inner, visit);
  }
}

Nodes NeededNodes(const File& file, std::span<const Port> outputs) {
  Names needed;
  for (const Port& output : outputs) needed.insert(output.name);
  Nodes nodes;
  const auto& all = file.model->graph().node();
  for (auto node = all.rbegin(); node != all.rend(); ++node) {
    if (std::ranges::none_of(node->output(), [&](auto& name) { return needed.contains(name); }))
      continue;
    nodes.push_back(&*node);
    WithNested(*node, [&](const onnx::NodeProto& part) {
      for (const std::string& input : part.input()) {
        if (!input.empty()) needed.insert(input);
      }
    });
  }
  std::ranges::reverse(nodes);
  return nodes;
}

// Lowers nodes one after the other.
class Lowering {
 public:
  // Without a builder, every symbol is known.
  Lowering(const File& file, Scope& scope, Builder* builder)
      : file_(file), scope_(scope), builder_(builder) {}

  void Lower(const onnx::NodeProto& node) {
    if (OperatorName(node) == "If") return LowerBranch(node);
    if (std::ranges::any_of(node.input(), [&](auto& name) { return is_later(name); }))
      return Postpone(node);
    try {
      Bind(node, Results(node));
    } catch (const NotKnown&) {
      Postpone(node);
    } catch (const Refusal& refusal) {
      throw Refusal{{refusal.status.code(),
                     absl::StrCat(Describe(node), ": ",
                                  absl::StripSuffix(refusal.status.message(), "."), ".")}};
    }
  }

  const Symbol& Find(std::string_view name) const {
    if (const auto found = scope_.find(name); found != scope_.end()) return found->second;
    const auto found = file_.constants.find(name);
    if (found == file_.constants.end())
      Refuse("nothing before it gives the tensor \"", name, "\".");
    return found->second;
  }

  bool is_later(std::string_view name) const { return later_names_.contains(name); }
  const Nodes& later() const { return later_; }

 private:
  static constexpr int64_t kMaxFoldedBytes = int64_t{8} << 30;

  Symbols Results(const onnx::NodeProto& node) {
    const Rule* rule = FindRule(OperatorName(node));
    if (!rule) Unsupported("the operator is not supported");
    std::vector<std::optional<Symbol>> inputs;
    for (const std::string& name : node.input())
      inputs.push_back(name.empty() ? std::nullopt : std::optional(Find(name)));
    if (builder_)
      builder_->name = node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
    return rule->lower(Call(file_, node, std::move(inputs)));
  }

  void Bind(const onnx::NodeProto& node, const Symbols& results) {
    for (size_t i = 0; const std::string& name : node.output()) {
      if (++i > results.size()) Require(name.empty(), "it has too many outputs");
      if (name.empty()) continue;
      const Symbol& result = results[i - 1];
      Require(!is_later(name) && scope_.emplace(name, result).second, "\"", name,
              "\" is made twice");
      if (result.known() && buffers_.insert(result.data.bytes().data()).second &&
          (folded_bytes_ += std::ssize(result.data.bytes())) > kMaxFoldedBytes)
        TooLarge("the graph's constants take over 8 GB");
    }
  }

  void Postpone(const onnx::NodeProto& node) {
    later_.push_back(&node);
    for (const std::string& name : node.output()) {
      if (!name.empty()) later_names_.insert(name);
    }
  }

  // Exporters write If where a shape decides.
  void LowerBranch(const onnx::NodeProto& node) {
    const auto check_fixed = [&](bool fixed) {
      if (!fixed)
        Unsupported(Describe(node), ": a branch that depends on the input is not supported.");
    };
    Require(node.input_size() == 1, Describe(node), ": it needs one condition.");
    check_fixed(!is_later(node.input(0)) && Find(node.input(0)).known());
    const auto branch = std::ranges::find(
        node.attribute(), Find(node.input(0)).Number() != 0 ? "then_branch" : "else_branch",
        &onnx::AttributeProto::name);
    Require(branch != node.attribute().end(), Describe(node), ": a branch is missing.");
    for (const onnx::TensorProto& tensor : branch->g().initializer())
      scope_.emplace(tensor.name(), file_.SymbolOf(tensor));
    for (const onnx::NodeProto& inner : branch->g().node()) Lower(inner);
    Symbols results;
    for (const onnx::ValueInfoProto& output : branch->g().output()) {
      check_fixed(!is_later(output.name()));
      results.push_back(Find(output.name()));
    }
    // Another branch may use the same names for its own tensors.
    for (const onnx::NodeProto& inner : branch->g().node()) {
      for (const std::string& name : inner.output()) scope_.erase(name);
    }
    for (const onnx::TensorProto& tensor : branch->g().initializer()) scope_.erase(tensor.name());
    Bind(node, results);
  }

  const File& file_;
  Scope& scope_;
  Builder* const builder_;
  Nodes later_;
  Names later_names_;
  std::set<const std::byte*> buffers_;
  int64_t folded_bytes_ = 0;
};

void CheckInput(const Port& port, const Shape& shape) {
  const auto fits = [](int64_t stated, int64_t side) { return stated < 0 || stated == side; };
  if (port.has_shape && !std::ranges::equal(port.shape, shape, fits))
    Refuse("its input \"", port.name, "\" is ", ShapeText(port.shape), ", but was given ",
           ShapeText(shape), ".");
  if (port.dtype == DType::kFloat64)
    Unsupported("its input \"", port.name, "\" is of doubles, which are not supported.");
}

}  // namespace

absl::Status CheckOperators(const File& file, std::span<const Port> outputs) {
  absl::Status status = file.unsupported;
  for (const onnx::NodeProto* node : NeededNodes(file, outputs)) {
    WithNested(*node, [&](const onnx::NodeProto& part) {
      if (status.ok() && OperatorName(part) != "If" && !FindRule(OperatorName(part)))
        status = absl::UnimplementedError(Describe(part) + ": the operator is not supported.");
    });
  }
  return status;
}

Imported Import(const File& file, std::span<const Shape> inputs, std::span<const Port> outputs) {
  if (!file.unsupported.ok()) throw Refusal{file.unsupported};
  Require(inputs.size() == file.inputs.size(), "it takes ", file.inputs.size(),
          " input(s), but was given ", inputs.size(), ".");
  Builder builder;
  Scope scope;
  for (auto shape = inputs.begin(); const Port& port : file.inputs) {
    CheckInput(port, *shape);
    CheckShape(*shape);
    scope[port.name] = ElementCount(*shape) == 0 ? Zeros(port.dtype, *shape)
                                                 : builder.Input(port.name, port.dtype, *shape);
    ++shape;
  }
  Lowering lowering(file, scope, &builder);
  for (const onnx::NodeProto* node : NeededNodes(file, outputs)) lowering.Lower(*node);

  Imported imported;
  imported.later = lowering.later();
  Names wanted;
  for (const Port& output : outputs) wanted.insert(output.name);
  for (const onnx::NodeProto* node : imported.later)
    wanted.insert(node->input().begin(), node->input().end());
  for (const std::string_view name : wanted) {
    if (name.empty() || lowering.is_later(name)) continue;
    const Symbol& symbol = lowering.Find(name);
    if (symbol.known()) {
      imported.known.emplace(name, symbol);
    } else {
      builder.graph.AddOutput(std::string(name), builder.ValueOf(symbol));
      imported.output_types.push_back(symbol.type);
    }
  }
  imported.graph = RecognizeComposites(builder.graph);
  imported.parameters = std::move(builder.parameters);
  return imported;
}

void RunLaterNodes(const File& file, const Imported& imported, Scope& scope) {
  scope.insert(imported.known.begin(), imported.known.end());
  Lowering lowering(file, scope, nullptr);
  for (const onnx::NodeProto* node : imported.later) lowering.Lower(*node);
}

}  // namespace libreyolo::importer
