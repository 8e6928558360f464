// NumPy's .npy files of numbers. Every error names the file.
#ifndef LIBREYOLO_BASE_IO_NPY_H_
#define LIBREYOLO_BASE_IO_NPY_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "libreyolo/base/tensor.h"

namespace libreyolo {

// Never unpickles: an array of objects is refused.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path);
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_NPY_H_
