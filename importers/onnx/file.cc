#include "importers/onnx/file.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "onnx/onnx_pb.h"

namespace libreyolo::importer {
namespace {

namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

constexpr std::pair<int, DType> kElementTypes[] = {
    {Proto::FLOAT, DType::kFloat32},   {Proto::DOUBLE, DType::kFloat64},
    {Proto::FLOAT16, DType::kFloat16}, {Proto::BFLOAT16, DType::kBFloat16},
    {Proto::INT8, DType::kInt8},       {Proto::INT16, DType::kInt16},
    {Proto::INT32, DType::kInt32},     {Proto::INT64, DType::kInt64},
    {Proto::UINT8, DType::kUInt8},     {Proto::UINT16, DType::kUInt16},
    {Proto::UINT32, DType::kUInt32},   {Proto::UINT64, DType::kUInt64},
    {Proto::BOOL, DType::kBool}};

Tensor ReadExternal(const Proto& proto, const fs::path& folder, DType type, const Shape& shape) {
  std::string location;
  int64_t offset = 0;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset")
      Require(absl::SimpleAtoi(entry.value(), &offset) && offset >= 0, "its offset is no number");
  }
  Require(!folder.empty() && location.find('\0') == std::string::npos,
          "its external data cannot be read");
  // Links are followed first, so that none leads out of the folder.
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  const fs::path path = fs::weakly_canonical(root / location, error);
  Require(!error && std::ranges::mismatch(root, path).in1 == root.end(), "its external data, \"",
          location, "\", is outside the model's folder. Put a copy of it beside the model");
  Require(fs::is_regular_file(path, error), "its external data, \"", location,
          "\", is missing. Put that file beside the model");
  const int64_t bytes = ElementCount(shape) * ElementSize(type);
  Require(offset <= static_cast<int64_t>(fs::file_size(path, error)) - bytes, "\"", location,
          "\" is too short. Copy it again");
  const Tensor tensor = Tensor::Uninitialized(type, shape);
  std::ifstream file(path, std::ios::binary);
  file.seekg(offset).read(reinterpret_cast<char*>(tensor.bytes().data()), bytes);
  Require(file.good(), "\"", location, "\" cannot be read");
  return tensor;
}

// Narrow types lie in the low bytes of a wider field.
template <class Field>
Tensor FromField(const Field& field, DType type, const Shape& shape) {
  Require(field.size() == ElementCount(shape), "its elements do not match its shape");
  const Tensor tensor = Tensor::Uninitialized(type, shape);
  const int64_t size = ElementSize(type);
  for (int64_t i = 0; const auto& value : field)
    std::memcpy(tensor.bytes().data() + size * i++, &value, size);
  return tensor;
}

Tensor TensorOf(const Proto& proto, const fs::path& folder) {
  const DType type = TypeOf(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  CheckShape(shape);
  if (proto.data_location() == Proto::EXTERNAL) return ReadExternal(proto, folder, type, shape);
  if (proto.has_raw_data()) {
    Require(std::ssize(proto.raw_data()) == ElementCount(shape) * ElementSize(type),
            "its bytes do not match its shape");
    const Tensor tensor = Tensor::Uninitialized(type, shape);
    std::ranges::copy(std::as_bytes(std::span(proto.raw_data())), tensor.bytes().begin());
    return tensor;
  }
  switch (type) {
    case DType::kFloat32:
      return FromField(proto.float_data(), type, shape);
    case DType::kFloat64:
      return FromField(proto.double_data(), type, shape);
    case DType::kInt64:
      return FromField(proto.int64_data(), type, shape);
    case DType::kUInt32:
    case DType::kUInt64:
      return FromField(proto.uint64_data(), type, shape);
    default:
      return FromField(proto.int32_data(), type, shape);
  }
}

Port PortOf(const onnx::ValueInfoProto& info) {
  if (!info.type().has_tensor_type()) Unsupported("\"", info.name(), "\" is not a tensor");
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  Port port = {info.name(), TypeOf(type.elem_type()), {}, type.has_shape()};
  for (const onnx::TensorShapeProto::Dimension& side : type.shape().dim())
    port.shape.push_back(side.has_dim_value() && side.dim_value() >= 0 ? side.dim_value() : -1);
  return port;
}

void ReadConstants(File& file) {
  onnx::GraphProto& graph = *file.model->mutable_graph();
  if (graph.sparse_initializer_size() > 0)
    file.unsupported = absl::UnimplementedError("sparse weights are not supported.");
  int64_t bytes = 0;
  for (Proto& initializer : *graph.mutable_initializer()) {
    Symbol& constant = file.constants[initializer.name()];
    try {
      constant = file.SymbolOf(initializer);
    } catch (const Refusal& refusal) {
      if (!absl::IsUnimplemented(refusal.status)) throw;
      file.unsupported = refusal.status;
    }
    // Many tensors may name the same external bytes.
    if ((bytes += std::ssize(constant.data.bytes())) > int64_t{16} << 30)
      TooLarge("its weights take over 16 GB.");
    Proto().Swap(&initializer);
  }
  graph.clear_initializer();
}

}  // namespace

DType TypeOf(int64_t onnx_type) {
  for (const auto& [number, type] : kElementTypes) {
    if (number == onnx_type) return type;
  }
  Require(onnx_type > 0 && onnx_type < 1000, "an element type is missing");
  Unsupported("the element type ", Proto::DataType_Name(static_cast<int>(onnx_type)),
              " is not supported");
}

int OnnxTypeOf(DType type) {
  const auto* row = std::ranges::find(kElementTypes, type, &std::pair<int, DType>::second);
  return row == std::end(kElementTypes) ? Proto::UNDEFINED : row->first;
}

Symbol File::SymbolOf(const Proto& tensor) const try {
  return FromTensor(TensorOf(tensor, folder));
} catch (const Refusal& refusal) {
  throw Refusal{{refusal.status.code(), absl::StrCat("the tensor \"", tensor.name(),
                                                     "\": ", refusal.status.message(), ".")}};
}

absl::StatusOr<std::shared_ptr<File>> File::Parse(std::string_view bytes, const fs::path& folder) {
  return Catching([&]() -> absl::StatusOr<std::shared_ptr<File>> {
    const auto file = std::make_shared<File>();
    file->folder = folder;
    file->model = std::make_shared<onnx::ModelProto>();
    const onnx::ModelProto& model = *file->model;
    Require(file->model->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
                model.graph().output_size() > 0,
            "it is not an ONNX model, or it is cut short. Copy or export it again.");
    for (const onnx::ValueInfoProto& output : model.graph().output())
      Require(!output.name().empty(), "one of its outputs has no name. Export it again.");
    for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
      if (set.domain().empty() || set.domain() == "ai.onnx")
        file->opset = static_cast<int>(std::clamp<int64_t>(set.version(), 0, 1000));
    }
    if (file->opset < 9) {
      file->unsupported = absl::UnimplementedError(
          absl::StrCat("its opset is ", file->opset, ", and 9 is the oldest that is supported."));
    }
    for (const auto& entry : model.metadata_props()) file->metadata[entry.key()] = entry.value();
    ReadConstants(*file);
    for (const onnx::ValueInfoProto& input : model.graph().input()) {
      if (!file->constants.contains(input.name())) file->inputs.push_back(PortOf(input));
    }
    for (const auto& output : model.graph().output()) file->outputs.push_back(PortOf(output));
    return file;
  });
}

absl::StatusOr<std::shared_ptr<File>> File::Read(const fs::path& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxBytes);
  if (bytes.ok()) return Parse(*bytes, fs::absolute(path).parent_path());
  return absl::Status(bytes.status().code(),
                      absl::StripPrefix(bytes.status().message(), path.string() + ": "));
}

}  // namespace libreyolo::importer
