#include "libreyolo/checkpoint/fuzz/targets.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/checkpoint/formats.h"
#include "libreyolo/checkpoint/pickle_reader.h"
#include "libreyolo/checkpoint/pickle_writer.h"

namespace libreyolo::fuzz {
namespace {

// Does what callers do with a value. What was read and can be written must read back the same.
void Exercise(const PyValue& value) {
  SetWarningHandler([](std::string_view) {});
  Unwrap(value).IgnoreError();
  const absl::StatusOr<Pickled> written = WritePickle(value);
  if (!written.ok()) return;
  for (const Tensor& tensor : written->storages) {
    // Lets the sanitizer see both ends of each view.
    if (tensor.size() > 0) tensor.bytes().front() = tensor.bytes().back();
  }
  const absl::StatusOr<Unpickled> again = ReadPickle(ByteSource(written->bytes), 0, true);
  if (absl::IsResourceExhausted(again.status())) return;  // Sharing is lost in writing.
  ABSL_CHECK_OK(again.status());
  ABSL_CHECK_EQ(again->value.Repr(), value.Repr());
}

absl::Status Exercise(const absl::StatusOr<TorchFile>& file) {
  if (file.ok()) Exercise(file->value);
  return file.status();
}

}  // namespace

absl::Status Zip(std::string_view bytes) {
  return Exercise(ReadZipFormat(ByteSource(bytes), {.allow_stand_ins = true}));
}

absl::Status Pickle(std::string_view bytes) {
  const ByteSource source(bytes);
  Exercise(ReadLegacyFormat(source, {})).IgnoreError();
  LY_ASSIGN_OR_RETURN(const Unpickled content, ReadPickle(source, 0, /*allow_stand_ins=*/true));
  LY_RETURN_IF_ERROR(
      LoadStorages(content.storages, /*budget=*/1 << 20, [](size_t, std::span<std::byte> block) {
        std::ranges::fill(block, std::byte{1});
        return absl::OkStatus();
      }));
  Exercise(content.value);
  return absl::OkStatus();
}

absl::Status Safetensors(std::string_view bytes) {
  return Exercise(ReadSafetensors(ByteSource(bytes), {}));
}

}  // namespace libreyolo::fuzz
