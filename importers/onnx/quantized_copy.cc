#include "importers/onnx/quantized_copy.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "importers/onnx/rules.h"
#include "libreyolo/graph/passes/w8a8.h"
#include "onnx/onnx_pb.h"

namespace libreyolo::importer {
namespace {

// The protobuf of the Arm build has no erase_if.
template <class Field, class Predicate>
void EraseIf(Field& field, Predicate unwanted) {
  field.erase(std::remove_if(field.begin(), field.end(), unwanted), field.end());
}

bool IsLayer(const onnx::NodeProto& node) {
  const std::string& type = node.op_type();
  return type == "Conv" || type == "ConvTranspose" || type == "Gemm" || type == "MatMul";
}

// Older exporters keep weights in Constant nodes.
std::map<std::string, Symbol, std::less<>> StoredTensors(const File& file) {
  std::map<std::string, Symbol, std::less<>> stored = file.constants;
  for (const onnx::NodeProto& node : file.model->graph().node()) {
    if (node.op_type() == "Constant" && node.output_size() == 1 && node.attribute_size() == 1 &&
        node.attribute(0).has_t())
      stored[node.output(0)] = file.SymbolOf(node.attribute(0).t());
  }
  return stored;
}

class CopyWriter {
 public:
  explicit CopyWriter(const File& file) : model_(*file.model), stored_(StoredTensors(file)) {
    model_.mutable_graph()->clear_node();
  }

  void Keep(const onnx::NodeProto& node) { *model_.mutable_graph()->add_node() = node; }

  void Quantize(onnx::NodeProto node, const QuantizableConv& conv) {
    stem_ = node.output(0) + "/int8/";
    const Symbol& weights = stored_.at(conv.weights);
    const int64_t rows = weights.shape[0], channels = weights.shape[1],
                  taps = weights.Count(2, weights.rank());
    const Elements values = weights.elements();
    std::vector<double> factors(channels);
    for (int64_t i = 0; i < weights.size(); ++i)
      factors[i / taps % channels] = std::max(factors[i / taps % channels], std::abs(values[i]));
    double low = 0, high = 1e-20;
    for (int64_t c = 0; c < channels; ++c) {
      const double reach = std::max(-conv.lows[c], conv.highs[c]);
      factors[c] = std::sqrt(std::max(factors[c], 1e-8) / std::max(reach, 1e-3));
      low = std::min(low, factors[c] * conv.lows[c]);
      high = std::max(high, factors[c] * conv.highs[c]);
    }
    for (double& factor : factors)
      factor = static_cast<float>(factor * 255 * graph::kW8a8Step / (high - low));

    const auto smoothed = [&](int64_t i) { return values[i] / factors[i / taps % channels]; };
    std::vector<double> scales(rows, 1e-30);
    for (int64_t i = 0; i < weights.size(); ++i)
      scales[i / taps / channels] =
          std::max(scales[i / taps / channels], std::abs(smoothed(i)) / 127);
    const auto vector = [&](const std::vector<double>& numbers, int rank) {
      Shape shape(rank, 1);
      shape[0] = std::ssize(numbers);
      return Table(DType::kFloat32, shape, [&](int64_t i) { return numbers[i]; });
    };
    const std::string step = Store("step", Scalar(graph::kW8a8Step));
    const std::string zero =
        Store("zero", Scalar(std::nearbyint(-128 - 255 * low / (high - low)), DType::kInt8));
    const std::string scaled =
        Add("Mul", "scaled", {conv.input, Store("factors", vector(factors, weights.rank() - 1))});
    const std::string levels = Add("QuantizeLinear", "levels", {scaled, step, zero});
    node.set_input(0, Add("DequantizeLinear", "input", {levels, step, zero}));
    const std::string packed =
        Store("packed", Table(DType::kInt8, weights.shape, [&](int64_t i) {
                return std::nearbyint(smoothed(i) / scales[i / taps / channels]);
              }));
    if (opset() >= 13) {
      node.set_input(1, Add("DequantizeLinear", "weights",
                            {packed, Store("scales", vector(scales, 1)),
                             Store("zeros", Zeros(DType::kInt8, {rows}))}));
      onnx::AttributeProto& axis =
          *model_.mutable_graph()->mutable_node()->rbegin()->add_attribute();
      axis.set_name("axis");
      axis.set_type(onnx::AttributeProto::INT);
      axis.set_i(0);
    } else {  // DequantizeLinear has one scale for all.
      const std::string whole = Add("DequantizeLinear", "whole", {packed, Store("one", Scalar(1))});
      node.set_input(
          1, Add("Mul", "weights", {whole, Store("scales", vector(scales, weights.rank()))}));
    }
    Keep(node);
    replaced_.insert(conv.weights);
  }

  std::string Finish(const File& file, const std::map<std::string, std::string>& metadata) {
    onnx::GraphProto& graph = *model_.mutable_graph();
    for (const onnx::NodeProto& node : graph.node()) {
      for (const std::string& input : node.input()) replaced_.erase(input);
    }
    EraseIf(*graph.mutable_node(), [&](const onnx::NodeProto& node) {
      return node.op_type() == "Constant" && node.output_size() == 1 &&
             replaced_.contains(node.output(0));
    });
    EraseIf(*graph.mutable_input(),
            [&](const auto& input) { return file.constants.contains(input.name()); });
    stem_.clear();
    for (const auto& [name, constant] : file.constants) {
      if (!replaced_.contains(name)) Store(name, constant);
    }
    // From this version on, weights need not be listed as inputs.
    model_.set_ir_version(std::max<int64_t>(model_.ir_version(), 4));
    EraseIf(*model_.mutable_metadata_props(),
            [&](const auto& entry) { return metadata.contains(entry.key()); });
    for (const auto& [key, value] : metadata) {
      onnx::StringStringEntryProto& entry = *model_.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
    if (model_.ByteSizeLong() > File::kMaxBytes) TooLarge("the result would be over 2 GB.");
    return model_.SerializeAsString();
  }

 private:
  int64_t opset() const {
    return std::ranges::find_if(
               model_.opset_import(),
               [](const auto& set) { return set.domain().empty() || set.domain() == "ai.onnx"; })
        ->version();
  }

  std::string Store(std::string_view name, const Symbol& symbol) {
    const Tensor tensor = ToTensor(symbol);
    onnx::TensorProto& proto = *model_.mutable_graph()->add_initializer();
    proto.set_name(absl::StrCat(stem_, name));
    proto.set_data_type(OnnxTypeOf(tensor.dtype()));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
    return proto.name();
  }

  std::string Add(const std::string& type, std::string_view name,
                  const std::vector<std::string>& inputs) {
    onnx::NodeProto& node = *model_.mutable_graph()->add_node();
    node.set_op_type(type);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(absl::StrCat(stem_, name));
    return node.output(0);
  }

  onnx::ModelProto model_;
  const std::map<std::string, Symbol, std::less<>> stored_;
  std::string stem_;  // New names start with this.
  std::set<std::string> replaced_;
};

}  // namespace

std::vector<QuantizableConv> QuantizableConvs(const File& file) {
  const auto& nodes = file.model->graph().node();
  std::set<std::string> before_layers, after_layers;
  for (const Port& input : file.inputs) before_layers.insert(input.name);
  for (const onnx::NodeProto& node : nodes) {
    if (!IsLayer(node) && node.op_type() != "Shape" &&
        std::ranges::any_of(node.input(), [&](auto& name) { return before_layers.contains(name); }))
      before_layers.insert(node.output().begin(), node.output().end());
  }
  for (const Port& output : file.outputs) after_layers.insert(output.name);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!IsLayer(*node) && node->op_type() != "Shape" &&
        std::ranges::any_of(node->output(),
                            [&](auto& name) { return after_layers.contains(name); }))
      after_layers.insert(node->input().begin(), node->input().end());
  }
  const auto stored = StoredTensors(file);
  std::vector<QuantizableConv> convs;
  for (int i = 0; i < nodes.size(); ++i) {
    const onnx::NodeProto& node = nodes[i];
    if (OperatorName(node) != "Conv" || node.input_size() < 2 || node.output_size() != 1) continue;
    const auto weights = stored.find(node.input(1));
    if (weights == stored.end() || weights->second.type != DType::kFloat32 ||
        weights->second.rank() != 4 || Call(file, node, {}).Integer("group", 1) != 1)
      continue;
    convs.push_back(
        {i, node.name().empty() ? node.output(0) : node.name(), node.input(0), node.input(1),
         before_layers.contains(node.input(0)) || after_layers.contains(node.output(0))});
  }
  return convs;
}

std::string QuantizedCopy(const File& file, std::span<const QuantizableConv> convs,
                          const std::map<std::string, std::string>& metadata) {
  Require(file.opset >= 10, "its opset, ", file.opset,
          ", has no QuantizeLinear. Export it with opset 10 or later.");
  CopyWriter writer(file);
  for (int i = 0; const onnx::NodeProto& node : file.model->graph().node()) {
    if (!convs.empty() && convs[0].node == i) {
      writer.Quantize(node, convs[0]);
      convs = convs.subspan(1);
    } else {
      writer.Keep(node);
    }
    ++i;
  }
  return writer.Finish(file, metadata);
}

}  // namespace libreyolo::importer
