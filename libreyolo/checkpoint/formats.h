// A reader for each container format. Errors do not name the file.
#ifndef LIBREYOLO_CHECKPOINT_FORMATS_H_
#define LIBREYOLO_CHECKPOINT_FORMATS_H_

#include "absl/status/statusor.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/checkpoint/reader.h"

namespace libreyolo {

absl::StatusOr<TorchFile> ReadZipFormat(const ByteSource& source, const ReadOptions& options);
absl::StatusOr<TorchFile> ReadLegacyFormat(const ByteSource& source, const ReadOptions& options);
absl::StatusOr<TorchFile> ReadSafetensors(const ByteSource& source, const ReadOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_FORMATS_H_
