#include "export/onnx/builder.h"

#include <onnx/onnx_pb.h>

#include <cstring>
#include <fstream>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/version.h"

namespace libreyolo::exporting {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

TensorProto::DataType TypeOf(DType type) {
  switch (type) {
    case DType::kFloat16:
      return TensorProto::FLOAT16;
    case DType::kInt8:
      return TensorProto::INT8;
    case DType::kUInt8:
      return TensorProto::UINT8;
    case DType::kInt32:
      return TensorProto::INT32;
    case DType::kInt64:
      return TensorProto::INT64;
    default:
      ABSL_CHECK(type == DType::kFloat32);
      return TensorProto::FLOAT;
  }
}

void Describe(onnx::ValueInfoProto& port, const Name& name, const Shape& shape) {
  port.set_name(name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  for (const int64_t side : shape) {
    auto& dim = *type.mutable_shape()->add_dim();
    const int axis = type.shape().dim_size() - 1;
    side >= 0 ? dim.set_dim_value(side)
              : dim.set_dim_param(axis == 0 ? "batch" : absl::StrCat(name, "_", axis));
  }
}

}  // namespace

OnnxBuilder::OnnxBuilder(int opset) : model_(std::make_unique<onnx::ModelProto>()), opset_(opset) {
  model_->set_ir_version(opset < 15 ? 7 : opset < 19 ? 8 : 9);  // The oldest that has the opset.
  model_->set_producer_name("libreyolo");
  model_->set_producer_version(std::string(kVersion));
  model_->add_opset_import()->set_version(opset);
  model_->mutable_graph()->set_name("libreyolo");
}

OnnxBuilder::~OnnxBuilder() = default;

Name OnnxBuilder::NewName(std::string_view kind) {
  return absl::StrCat(scope_, "/", kind, "_", names_++);
}

std::vector<Name> OnnxBuilder::Nodes(const char* type, const std::vector<Name>& inputs,
                                     const std::vector<Attribute>& attributes, int outputs) {
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(type);
  node.set_name(NewName(type));
  for (const Name& input : inputs) node.add_input(input);
  for (const auto& [name, value] : attributes) {
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    constexpr AttributeProto::AttributeType kTypes[] = {
        AttributeProto::INT, AttributeProto::FLOAT, AttributeProto::INTS, AttributeProto::STRING};
    attribute.set_type(kTypes[value.index()]);
    if (const auto* integer = std::get_if<int64_t>(&value)) attribute.set_i(*integer);
    if (const auto* number = std::get_if<float>(&value)) attribute.set_f(*number);
    if (const auto* list = std::get_if<Shape>(&value))
      attribute.mutable_ints()->Add(list->begin(), list->end());
    if (const auto* text = std::get_if<std::string>(&value)) attribute.set_s(*text);
  }
  std::vector<Name> results;
  for (int i = 0; i < outputs; ++i)
    node.add_output(results.emplace_back(absl::StrCat(node.name(), "_", i)));
  return results;
}

Name OnnxBuilder::Constant(const Tensor& tensor) {
  TensorProto& constant = *model_->mutable_graph()->add_initializer();
  constant.set_name(NewName("constant"));
  constant.set_data_type(TypeOf(tensor.dtype()));
  for (const int64_t side : tensor.shape()) constant.add_dims(side);
  constant.mutable_raw_data()->assign(reinterpret_cast<const char*>(tensor.bytes().data()),
                                      tensor.bytes().size());
  return constant.name();
}

Name OnnxBuilder::Floats(const std::vector<float>& values, Shape shape) {
  return Constant(Tensor::FromFloats(std::move(shape), values));
}

Name OnnxBuilder::Ints(const Shape& values) {
  const Tensor tensor = Tensor::Uninitialized(DType::kInt64, {std::ssize(values)});
  std::memcpy(tensor.bytes().data(), values.data(), tensor.bytes().size());
  return Constant(tensor);
}

Name OnnxBuilder::Cast(const Name& x, DType type) {
  return Node("Cast", {x}, {{"to", int64_t{TypeOf(type)}}});
}

Name OnnxBuilder::Reduce(const char* type, const Name& x) {
  if (opset_ >= 18 || std::string_view(type) == "ReduceSum") return Node(type, {x, Ints({-1})});
  return Node(type, {x}, {{"axes", Shape{-1}}});
}

void OnnxBuilder::AddInput(const Name& name, const Shape& shape) {
  Describe(*model_->mutable_graph()->add_input(), name, shape);
}

void OnnxBuilder::AddOutput(const Name& name, const Name& value, const Shape& shape) {
  Node("Identity", {value});
  model_->mutable_graph()->mutable_node()->rbegin()->set_output(0, name);
  Describe(*model_->mutable_graph()->add_output(), name, shape);
}

void OnnxBuilder::AddMetadata(const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *model_->add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

absl::Status OnnxBuilder::MoveWeightsTo(const std::filesystem::path& path) {
  constexpr size_t kLeastBytes = 1024;  // Shape inference reads the small ones from the graph.
  std::ofstream file(path, std::ios::binary);
  size_t offset = 0;
  for (TensorProto& tensor : *model_->mutable_graph()->mutable_initializer()) {
    const size_t length = tensor.raw_data().size();
    if (length < kLeastBytes) continue;
    const size_t padding = -length % 64;
    file << tensor.raw_data() << std::string(padding, '\0');
    tensor.clear_raw_data();
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", path.filename().string()),
                                     {"offset", absl::StrCat(offset)},
                                     {"length", absl::StrCat(length)}}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    offset += length + padding;
  }
  return file.flush() ? absl::OkStatus() : FileError(path, "write");
}

int64_t OnnxBuilder::bytes() const { return static_cast<int64_t>(model_->ByteSizeLong()); }

absl::Status OnnxBuilder::Write(const std::filesystem::path& path) const {
  std::ofstream file(path, std::ios::binary);
  return model_->SerializeToOstream(&file) && file.flush() ? absl::OkStatus()
                                                           : FileError(path, "write");
}

}  // namespace libreyolo::exporting
