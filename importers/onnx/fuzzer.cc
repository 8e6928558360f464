// libFuzzer's entry point.
#include <algorithm>

#include "importers/onnx/executable.h"
#include "importers/onnx/import.h"
#include "libreyolo/base/status.h"

namespace libreyolo::importer {

namespace {

// Imports a file with sides of 8 for its free axes, and runs it on zeros unless it is large.
absl::Status ImportAndRun(std::string_view bytes) {
  LY_ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Parse(bytes, {}));
  LY_RETURN_IF_ERROR(CheckOperators(*file, file->outputs));
  return Catching([&] {
    std::vector<Tensor> inputs;
    for (Port port : file->inputs) {
      std::ranges::replace(port.shape, -1, 8);
      CheckShape(port.shape);
      if (ElementCount(port.shape) > 1 << 16) return absl::OkStatus();
      inputs.push_back(Tensor::Zeros(port.dtype, port.shape));
    }
    std::vector<std::span<const int64_t>> shapes;
    for (const Tensor& input : inputs) shapes.emplace_back(input.shape());
    ThreadPool pool(1);
    const std::unique_ptr<Executable> executable = MakeExecutable(file, file->outputs, false);
    LY_ASSIGN_OR_RETURN(const std::unique_ptr<Session> made, executable->NewSession(shapes, pool));
    if (made->bytes() > 16 << 20) return absl::OkStatus();
    auto& session = static_cast<FileSession&>(*made);
    LY_RETURN_IF_ERROR(session.Write(inputs, pool));
    LY_RETURN_IF_ERROR(session.Run(pool, {}));
    session.Read(pool);
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace libreyolo::importer

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  libreyolo::importer::ImportAndRun({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
