// Adds nodes to an ONNX model. Only its source includes protobuf, which is slow to compile.
#ifndef EXPORT_ONNX_BUILDER_H_
#define EXPORT_ONNX_BUILDER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/tensor.h"

namespace onnx {
class ModelProto;
}

namespace libreyolo::exporting {

using Name = std::string;  // A tensor's name.

struct Attribute {
  const char* name;
  std::variant<int64_t, float, Shape, std::string> value;
};

class OnnxBuilder {
 public:
  explicit OnnxBuilder(int opset);
  ~OnnxBuilder();

  // New nodes are named after it.
  void SetScope(std::string scope) { scope_ = std::move(scope); }

  // Returns the names of `outputs` results.
  std::vector<Name> Nodes(const char* type, const std::vector<Name>& inputs,
                          const std::vector<Attribute>& attributes, int outputs);
  Name Node(const char* type, const std::vector<Name>& inputs,
            const std::vector<Attribute>& attributes = {}) {
    return Nodes(type, inputs, attributes, 1)[0];
  }

  // Takes float32, float16, int8, uint8, int32 and int64.
  Name Constant(const Tensor& tensor);
  Name Floats(const std::vector<float>& values, Shape shape = {});
  Name Ints(const Shape& values);

  Name Cast(const Name& x, DType type);
  Name Reshape(const Name& x, const Shape& shape) { return Node("Reshape", {x, Ints(shape)}); }
  Name Transpose(const Name& x, Shape axes) {
    return Node("Transpose", {x}, {{"perm", std::move(axes)}});
  }
  Name Slice(const Name& x, int64_t axis, int64_t begin, int64_t end) {
    return Node("Slice", {x, Ints({begin}), Ints({end}), Ints({axis})});
  }
  Name Concat(const std::vector<Name>& parts, int64_t axis) {
    return Node("Concat", parts, {{"axis", axis}});
  }
  // Along the last axis, which stays.
  Name Reduce(const char* type, const Name& x);

  // A side of -1 is free. Ports are float32.
  void AddInput(const Name& name, const Shape& shape);
  void AddOutput(const Name& name, const Name& value, const Shape& shape);
  void AddMetadata(const std::string& key, const std::string& value);

  int64_t bytes() const;
  // Writes the large constants into a file of external data, which must lie beside the model.
  absl::Status MoveWeightsTo(const std::filesystem::path& path);
  absl::Status Write(const std::filesystem::path& path) const;

 private:
  Name NewName(std::string_view kind);

  std::unique_ptr<onnx::ModelProto> model_;
  int opset_, names_ = 0;
  std::string scope_;
};

}  // namespace libreyolo::exporting

#endif  // EXPORT_ONNX_BUILDER_H_
