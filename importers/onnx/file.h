// An ONNX file, read as untrusted data.
#ifndef IMPORTERS_ONNX_FILE_H_
#define IMPORTERS_ONNX_FILE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "importers/onnx/symbol.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace libreyolo::importer {

// One of a graph's inputs or outputs.
struct Port {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;  // A free axis is -1.
  bool has_shape = false;
};

struct File {
  static constexpr int64_t kMaxBytes = (int64_t{1} << 31) - 1;  // That of Protocol Buffers.

  // Errors do not name the file. Unimplemented means a file that is valid, but not for us.
  static absl::StatusOr<std::shared_ptr<File>> Read(const std::filesystem::path& path);
  // External data is sought in `folder`, and is refused if that is empty.
  static absl::StatusOr<std::shared_ptr<File>> Parse(std::string_view bytes,
                                                     const std::filesystem::path& folder);

  Symbol SymbolOf(const onnx::TensorProto& tensor) const;

  // The initializers have moved from here to `constants`.
  std::shared_ptr<onnx::ModelProto> model;
  std::map<std::string, Symbol, std::less<>> constants;
  std::filesystem::path folder;
  int opset = 0;
  std::vector<Port> inputs, outputs;
  std::map<std::string, std::string, std::less<>> metadata;
  absl::Status unsupported;  // Why only another runtime could run it, if that is plain already.
};

// Between ONNX's numbers for element types and ours.
DType TypeOf(int64_t onnx_type);
int OnnxTypeOf(DType type);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_FILE_H_
