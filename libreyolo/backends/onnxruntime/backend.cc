#include "libreyolo/backends/onnxruntime/backend.h"

#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/io/shared_library.h"
#include "libreyolo/base/status.h"

namespace libreyolo::ort {
namespace {

// The oldest that has all that is called here, so that a user's own library will do.
constexpr int kApiVersion = 17;

struct Runtime {
  SharedLibrary library{"libonnxruntime.so.1"};
  LY_LIBRARY_FUNCTION(library, OrtGetApiBase);
  const OrtApi* api = OrtGetApiBase ? OrtGetApiBase()->GetApi(kApiVersion) : nullptr;
};

const Runtime& TheRuntime() {
  static const auto* const runtime = new Runtime;
  return *runtime;
}
const OrtApi& Api() { return *TheRuntime().api; }

absl::Status Checked(OrtStatus* status) {
  if (!status) return absl::OkStatus();
  const std::shared_ptr<OrtStatus> owner(status, Api().ReleaseStatus);
  return absl::InvalidArgumentError(
      absl::StrCat("ONNX Runtime refused it: ", Api().GetErrorMessage(status)));
}

// Calls a function whose last argument receives an object for `release`.
template <class T, class Create, class... Args>
absl::StatusOr<std::shared_ptr<T>> New(void (*release)(T*), Create create, Args... args) {
  T* object = nullptr;
  LY_RETURN_IF_ERROR(Checked(create(args..., &object)));
  return std::shared_ptr<T>(object, release);
}

constexpr std::string_view kOnlyFloats = "its input and outputs must be fp32 or fp16 tensors.";

struct TensorType {
  Shape shape;
  ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;

  bool half() const { return element == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16; }
};

absl::StatusOr<TensorType> TypeOf(const OrtTensorTypeAndShapeInfo* info) {
  TensorType type;
  size_t rank = 0;
  if (info) LY_RETURN_IF_ERROR(Checked(Api().GetTensorElementType(info, &type.element)));
  if (!type.half() && type.element != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    return absl::InvalidArgumentError(kOnlyFloats);
  LY_RETURN_IF_ERROR(Checked(Api().GetDimensionsCount(info, &rank)));
  type.shape.resize(rank);
  LY_RETURN_IF_ERROR(Checked(Api().GetDimensions(info, type.shape.data(), rank)));
  return type;
}

constexpr std::pair<ONNXTensorElementDataType, DType> kElementTypes[] = {
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, DType::kFloat32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, DType::kFloat64},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, DType::kFloat16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, DType::kBFloat16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, DType::kInt8},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, DType::kInt16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, DType::kInt32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, DType::kInt64},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, DType::kUInt8},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, DType::kUInt16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, DType::kUInt32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, DType::kUInt64},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, DType::kBool}};
using ElementType = std::pair<ONNXTensorElementDataType, DType>;

// The value borrows the tensor's memory.
absl::StatusOr<std::shared_ptr<OrtValue>> ValueOf(const Tensor& tensor) {
  const auto* type = std::ranges::find(kElementTypes, tensor.dtype(), &ElementType::second);
  if (type == std::end(kElementTypes))
    return absl::InvalidArgumentError(
        absl::StrCat("no input can be ", DTypeName(tensor.dtype()), "."));
  LY_ASSIGN_OR_RETURN(const auto memory, New(Api().ReleaseMemoryInfo, Api().CreateCpuMemoryInfo,
                                             OrtDeviceAllocator, OrtMemTypeDefault));
  return New(Api().ReleaseValue, Api().CreateTensorWithDataAsOrtValue, memory.get(),
             tensor.bytes().data(), tensor.bytes().size(), tensor.shape().data(),
             tensor.shape().size(), type->first);
}

absl::StatusOr<Tensor> TensorOf(OrtValue* value) {
  LY_ASSIGN_OR_RETURN(const auto info,
                      New(Api().ReleaseTensorTypeAndShapeInfo, Api().GetTensorTypeAndShape, value));
  ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t rank = 0;
  void* data = nullptr;
  LY_RETURN_IF_ERROR(Checked(Api().GetTensorElementType(info.get(), &element)));
  const auto* type = std::ranges::find(kElementTypes, element, &ElementType::first);
  if (type == std::end(kElementTypes))
    return absl::UnimplementedError("an output has an element type that is not supported.");
  LY_RETURN_IF_ERROR(Checked(Api().GetDimensionsCount(info.get(), &rank)));
  Shape shape(rank);
  LY_RETURN_IF_ERROR(Checked(Api().GetDimensions(info.get(), shape.data(), rank)));
  LY_RETURN_IF_ERROR(Checked(Api().GetTensorMutableData(value, &data)));
  Tensor copy = Tensor::Uninitialized(type->second, shape);
  std::copy_n(static_cast<const std::byte*>(data), copy.bytes().size(), copy.bytes().begin());
  return copy;
}

std::vector<const char*> PointersTo(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

struct Network : AnyFile {
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> tensors) const override {
    if (tensors.size() != inputs.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "it takes ", inputs.size(), " input(s), but was given ", tensors.size(), "."));
    }
    std::vector<std::shared_ptr<OrtValue>> owners;
    std::vector<const OrtValue*> given;
    for (const Tensor& tensor : tensors) {
      LY_ASSIGN_OR_RETURN(owners.emplace_back(), ValueOf(tensor));
      given.push_back(owners.back().get());
    }
    std::vector<OrtValue*> values(outputs.size());
    LY_RETURN_IF_ERROR(
        Checked(Api().Run(session.get(), nullptr, PointersTo(inputs).data(), given.data(),
                          given.size(), PointersTo(outputs).data(), values.size(), values.data())));
    for (OrtValue* value : values) owners.emplace_back(value, Api().ReleaseValue);
    std::vector<Tensor> results;
    for (OrtValue* value : values) {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), TensorOf(value));
    }
    return results;
  }

  std::string Take(char* text) const {
    std::string copy = text;
    allocator->Free(allocator, text);
    return copy;
  }

  std::shared_ptr<OrtEnv> environment;
  std::shared_ptr<OrtSession> session;
  OrtAllocator* allocator = nullptr;
  std::vector<std::string> inputs, outputs;
  TensorType input_type;  // Known only for an export.
};

// From [pixels][3] to [batch][3][pixels]. A file with a fixed batch gets the image in each place.
void Spread(std::span<const float> image, int64_t batch, float* planes) {
  for (int64_t plane = 0; plane < 3 * batch; ++plane) {
    for (size_t i = plane % 3; i < image.size(); i += 3) *planes++ = image[i];
  }
}

class Call : public Session {
 public:
  // `input` is one image, or one sequence of tokens.
  Call(const Network& network, std::span<const int64_t> input)
      : network_(network), shape_(input.begin(), input.end()) {
    shape_[0] = 1;
    input_ = Tensor::Uninitialized(DType::kFloat32, shape_);
    inputs_ = {
        {input_.dtype(), input_.bytes().data(),
         takes_images()
             ? Layout::RowMajor(Shape{1, input[2], input[3], 3}).Permuted(std::array{0, 3, 1, 2})
             : Layout::RowMajor(shape_)}};
    bytes_ = std::ssize(input_.bytes());
    if (takes_images()) shape_[0] = std::max<int64_t>(network.input_type.shape[0], 1);
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    Tensor input = input_;
    if (takes_images()) {
      input = Tensor::Uninitialized(DType::kFloat32, shape_);
      Spread(input_.floats(), shape_[0], input.floats().data());
    }
    if (network_.input_type.half()) input = input.Narrowed(DType::kFloat16);
    LY_ASSIGN_OR_RETURN(results_, network_.Run({&input, 1}));
    outputs_.clear();
    for (Tensor& result : results_) {
      if (result.dtype() != DType::kFloat32 && result.dtype() != DType::kFloat16)
        return absl::InvalidArgumentError(kOnlyFloats);
      result = result.ToFloat32();
      outputs_.push_back(TensorView::Of(View::Of(result)));
    }
    return absl::OkStatus();
  }

 private:
  bool takes_images() const { return shape_.size() == 4; }

  const Network& network_;
  Shape shape_;  // As the file takes it.
  Tensor input_;
  std::vector<Tensor> results_;
};

struct OnnxFile : Executable {
  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    const Shape& shape = network.input_type.shape;
    if (shape.size() != inputs[0].size() || shape[0] > 4096) {
      return absl::InvalidArgumentError(
          absl::StrCat("its input is ", ShapeText(shape), ", which is no batch of ",
                       inputs[0].size() == 4 ? "images." : "tokens."));
    }
    return std::make_unique<Call>(network, inputs[0]);
  }

  Network network;
};

absl::StatusOr<std::vector<std::string>> NamesOf(const Network& network, bool inputs) {
  const auto count_of = inputs ? Api().SessionGetInputCount : Api().SessionGetOutputCount;
  const auto name_of = inputs ? Api().SessionGetInputName : Api().SessionGetOutputName;
  size_t count = 0;
  LY_RETURN_IF_ERROR(Checked(count_of(network.session.get(), &count)));
  std::vector<std::string> names;
  for (char* name = nullptr; names.size() < count; names.push_back(network.Take(name)))
    LY_RETURN_IF_ERROR(
        Checked(name_of(network.session.get(), names.size(), network.allocator, &name)));
  return names;
}

absl::Status ReadPorts(Network& network) {
  OrtSession* session = network.session.get();
  if (std::ranges::count(network.outputs, "raw") > 0) network.outputs = {"raw"};
  if (network.inputs.size() != 1)
    return absl::InvalidArgumentError(absl::StrCat("it has ", network.inputs.size(),
                                                   " inputs, but LibreYOLO's exports have one."));
  LY_ASSIGN_OR_RETURN(const auto type, New(Api().ReleaseTypeInfo, Api().SessionGetInputTypeInfo,
                                           session, size_t{0}));
  const OrtTensorTypeAndShapeInfo* info = nullptr;
  LY_RETURN_IF_ERROR(Checked(Api().CastTypeInfoToTensorInfo(type.get(), &info)));
  LY_ASSIGN_OR_RETURN(network.input_type, TypeOf(info));
  return absl::OkStatus();
}

absl::StatusOr<std::string> MetadataOf(const Network& network) {
  LY_ASSIGN_OR_RETURN(
      const auto metadata,
      New(Api().ReleaseModelMetadata, Api().SessionGetModelMetadata, network.session.get()));
  char** keys = nullptr;
  int64_t count = 0;
  LY_RETURN_IF_ERROR(Checked(Api().ModelMetadataGetCustomMetadataMapKeys(
      metadata.get(), network.allocator, &keys, &count)));
  std::string json = "{";
  for (int64_t i = 0; i < count; ++i) {
    const std::string key = network.Take(keys[i]);
    char* value = nullptr;
    LY_RETURN_IF_ERROR(Checked(Api().ModelMetadataLookupCustomMetadataMap(
        metadata.get(), network.allocator, key.c_str(), &value)));
    absl::StrAppend(&json, i ? "," : "", JsonText(key), ":",
                    JsonText(value ? network.Take(value) : ""));
  }
  if (keys) network.allocator->Free(network.allocator, keys);
  return json + "}";
}

absl::Status Start(const std::filesystem::path& path, int threads, Network& network) {
  LY_RETURN_IF_ERROR(TheRuntime().library.status());
  if (!TheRuntime().api)
    return absl::FailedPreconditionError("ONNX Runtime 1.17 or later is needed.");
  LY_ASSIGN_OR_RETURN(network.environment,
                      New(Api().ReleaseEnv, Api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "libreyolo"));
  LY_RETURN_IF_ERROR(Checked(Api().GetAllocatorWithDefaultOptions(&network.allocator)));
  LY_ASSIGN_OR_RETURN(const auto options,
                      New(Api().ReleaseSessionOptions, Api().CreateSessionOptions));
  LY_RETURN_IF_ERROR(Checked(Api().SetIntraOpNumThreads(options.get(), threads)));
  // Its threads would otherwise spin against ours between runs.
  LY_RETURN_IF_ERROR(
      Checked(Api().AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1")));
  LY_ASSIGN_OR_RETURN(network.session, New(Api().ReleaseSession, Api().CreateSession,
                                           network.environment.get(), path.c_str(), options.get()));
  LY_ASSIGN_OR_RETURN(network.inputs, NamesOf(network, true));
  LY_ASSIGN_OR_RETURN(network.outputs, NamesOf(network, false));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<AnyFile>> AnyFile::Open(const std::filesystem::path& path,
                                                       int threads) {
  auto file = std::make_unique<Network>();
  LY_RETURN_IF_ERROR(Start(path, threads, *file));
  return file;
}

absl::StatusOr<OpenedExport> Open(const std::filesystem::path& path, int threads) {
  auto file = std::make_unique<OnnxFile>();
  LY_RETURN_IF_ERROR(Start(path, threads, file->network));
  LY_RETURN_IF_ERROR(ReadPorts(file->network));
  LY_ASSIGN_OR_RETURN(std::string metadata, MetadataOf(file->network));
  return OpenedExport{std::move(metadata), std::move(file)};
}

}  // namespace libreyolo::ort
