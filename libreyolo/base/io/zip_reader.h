// Reads the entries of an untrusted zip archive, through libzip.
#ifndef LIBREYOLO_BASE_IO_ZIP_READER_H_
#define LIBREYOLO_BASE_IO_ZIP_READER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/io/byte_source.h"

struct zip;

namespace libreyolo {

struct ZipEntry {
  uint64_t index = 0;
  int64_t size = 0;  // Once inflated. Reading never gives more.
  // PyTorch can be told to skip checksums, and then writes zeros.
  bool has_checksum = false;
  bool compressed = false;
};

// Not thread-safe. Errors do not name the archive.
class ZipReader {
 public:
  using Entries = std::map<std::string, ZipEntry, std::less<>>;

  // `source` must outlive the reader. Refuses an archive with two entries of one name.
  static absl::StatusOr<ZipReader> Open(const ByteSource& source);

  const Entries& entries() const { return entries_; }

  // `destination` must have the entry's size.
  absl::Status ReadInto(const ZipEntry& entry, std::span<std::byte> destination) const;
  // Reads part of an uncompressed entry. The checksum cannot be verified.
  absl::Status ReadPart(const ZipEntry& entry, int64_t offset,
                        std::span<std::byte> destination) const;
  // Passes the entry to `consume` piece by piece.
  absl::Status Stream(const ZipEntry& entry,
                      absl::FunctionRef<absl::Status(std::string_view)> consume) const;

 private:
  absl::Status Read(const ZipEntry& entry, std::span<std::byte> buffer,
                    absl::FunctionRef<absl::Status(std::string_view)> consume) const;

  std::shared_ptr<zip> archive_;
  Entries entries_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_ZIP_READER_H_
