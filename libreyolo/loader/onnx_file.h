// What all the ways of opening an ONNX file share.
#ifndef LIBREYOLO_LOADER_ONNX_FILE_H_
#define LIBREYOLO_LOADER_ONNX_FILE_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "importers/onnx/file.h"
#include "libreyolo/backends/backend.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/loader/from_checkpoint.h"
#include "libreyolo/models/foreign/layouts.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

struct ForeignFile {
  std::shared_ptr<const importer::File> file;
  models::foreign::Stated stated;  // With every field filled in.
  std::string unsaved;             // The file's bytes, if Quantize made it.
};

absl::Status CheckOnnxOptions(const LoadOptions& options);
int ThreadsFor(const LoadOptions& options);

// Warns that ONNX Runtime stands in because of `reason`, or adds that reason to its `failure`.
// Does neither if the reason is OK.
absl::Status ReportFallback(const std::filesystem::path& path, const absl::Status& reason,
                            const absl::Status& failure);
template <class T>
absl::StatusOr<T> AfterFallingBack(const std::filesystem::path& path, const absl::Status& reason,
                                   absl::StatusOr<T> outcome) {
  const absl::Status status = ReportFallback(path, reason, outcome.status());
  if (!status.ok()) return status;
  return outcome;
}

// The input that takes the image, or the tokens of a further network.
const importer::Port& MainInput(const importer::File& file);

// A file as a model's network, which has one input and takes one image. It fills a fixed batch with
// that image, and gives a second input the size of the first.
std::unique_ptr<Executable> OnEngine(const std::shared_ptr<const importer::File>& file,
                                     std::vector<importer::Port> outputs, bool half);
absl::StatusOr<std::unique_ptr<Executable>> OnOnnxRuntime(
    const std::shared_ptr<const importer::File>& file, const std::filesystem::path& path,
    int threads);

// Runs a network once on a grey image, and gives the shapes of its outputs.
absl::StatusOr<std::vector<Shape>> TrialShapes(Executable& network, ImageSize size);

// A file without LibreYOLO's metadata. `unsaved` is as in ForeignFile.
absl::StatusOr<Model> ModelFromForeignFile(const std::shared_ptr<const importer::File>& file,
                                           const std::filesystem::path& path,
                                           const LoadOptions& options, std::string unsaved = "");

}  // namespace libreyolo

#endif  // LIBREYOLO_LOADER_ONNX_FILE_H_
