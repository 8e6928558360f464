// Random access to a file or a buffer, for readers that must not hold a whole file in memory.
#ifndef LIBREYOLO_BASE_IO_BYTE_SOURCE_H_
#define LIBREYOLO_BASE_IO_BYTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <memory>
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace libreyolo {

// A file is read, not mapped, so one that shrinks meanwhile gives an error and no signal.
class ByteSource {
 public:
  // Errors name the file. Those of the other methods do not.
  static absl::StatusOr<ByteSource> Open(const std::filesystem::path& path);
  // `bytes` must outlive the source.
  explicit ByteSource(std::string_view bytes) : memory_(bytes), size_(std::ssize(bytes)) {}

  ByteSource(ByteSource&& other) noexcept;
  ByteSource& operator=(ByteSource&&) = delete;
  ~ByteSource();

  int64_t size() const { return size_; }
  // Another source of the same file, whatever becomes of its name. Null for a buffer.
  std::shared_ptr<const ByteSource> Duplicate() const;
  // Fails with DataLoss if the file was written to since it was opened.
  absl::Status CheckUnchanged() const;

  // These fail with DataLoss unless the whole range exists.
  absl::Status CheckRange(int64_t offset, int64_t count) const;
  absl::Status ReadInto(int64_t offset, std::span<std::byte> destination) const;
  absl::StatusOr<std::string> Read(int64_t offset, int64_t count) const;

 private:
  ByteSource(int descriptor, int64_t size) : descriptor_(descriptor), size_(size) {}

  std::string_view memory_;
  int descriptor_ = -1;
  int64_t size_, written_ns_ = 0;
};

// Returns the number in up to eight little-endian bytes.
uint64_t LittleEndian(std::string_view bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_BYTE_SOURCE_H_
