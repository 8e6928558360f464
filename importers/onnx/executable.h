// Runs an ONNX file on our engine.
#ifndef IMPORTERS_ONNX_EXECUTABLE_H_
#define IMPORTERS_ONNX_EXECUTABLE_H_

#include <memory>
#include <span>
#include <vector>

#include "importers/onnx/file.h"
#include "libreyolo/backends/backend.h"

namespace libreyolo::importer {

// Its inputs are floats whatever their type in the file, and so are its outputs. Errors do not name
// the file, and Unimplemented means that another runtime may do better.
class FileSession : public Session {
 public:
  // Writes tensors of the file's own types to inputs().
  virtual absl::Status Write(std::span<const Tensor> inputs, ThreadPool& pool) = 0;
  // Copies of outputs(), in the file's own types.
  virtual std::vector<Tensor> Read(ThreadPool& pool) const = 0;
};

// Its sessions are FileSessions that compute `outputs`. Those of one shape share their weights.
std::unique_ptr<Executable> MakeExecutable(std::shared_ptr<const File> file,
                                           std::vector<Port> outputs, bool half);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_EXECUTABLE_H_
