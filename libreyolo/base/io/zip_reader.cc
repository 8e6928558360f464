#include "libreyolo/base/io/zip_reader.h"

#include <zip.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("the zip archive is truncated or damaged (", cause,
                                          "). Download or copy it again."));
}

// What libzip's callback keeps between calls.
struct Cursor {
  const ByteSource& source;
  int64_t offset = 0;
  zip_error_t error = {};
};

zip_int64_t ServeLibzip(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  Cursor& cursor = *static_cast<Cursor*>(state);
  const int64_t size = cursor.source.size();
  switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_OPEN:
    case ZIP_SOURCE_CLOSE:
      return cursor.offset = 0;
    case ZIP_SOURCE_TELL:
      return cursor.offset;
    case ZIP_SOURCE_SEEK: {
      const int64_t offset =
          zip_source_seek_compute_offset(cursor.offset, size, data, length, &cursor.error);
      if (offset < 0) return -1;
      cursor.offset = offset;
      return 0;
    }
    case ZIP_SOURCE_READ: {
      const std::span bytes(static_cast<std::byte*>(data),
                            std::min<uint64_t>(length, size - cursor.offset));
      if (!cursor.source.ReadInto(cursor.offset, bytes).ok()) break;
      cursor.offset += std::ssize(bytes);
      return std::ssize(bytes);
    }
    case ZIP_SOURCE_STAT: {
      auto* facts = static_cast<zip_stat_t*>(data);
      facts->size = size;
      facts->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    }
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&cursor.error, data, length);
    default:
      break;
  }
  zip_error_set(&cursor.error, ZIP_ER_READ, 0);
  return -1;
}

}  // namespace

absl::StatusOr<ZipReader> ZipReader::Open(const ByteSource& source) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup error_owner = [&error] { zip_error_fini(&error); };
  const auto cursor = std::make_shared<Cursor>(Cursor{source});
  zip_source_t* input = zip_source_function_create(ServeLibzip, cursor.get(), &error);
  zip_t* archive = input ? zip_open_from_source(input, ZIP_RDONLY, &error) : nullptr;
  if (archive == nullptr) {
    zip_source_free(input);
    const int code = zip_error_code_zip(&error);
    if (code == ZIP_ER_EXISTS) return Damaged("it has a duplicate entry");
    return Damaged(code == ZIP_ER_NOZIP ? "its index is missing" : zip_error_strerror(&error));
  }
  ZipReader reader;
  reader.archive_.reset(archive, [cursor](zip_t* done) { zip_discard(done); });

  const uint64_t count = zip_get_num_entries(archive, 0);
  for (uint64_t index = 0; index < count; ++index) {
    zip_stat_t facts;
    if (zip_stat_index(archive, index, 0, &facts) != 0) return Damaged(zip_strerror(archive));
    if (facts.size > std::numeric_limits<int64_t>::max()) return Damaged("an impossible size");
    const ZipEntry entry = {index, static_cast<int64_t>(facts.size), facts.crc != 0,
                            facts.comp_method != ZIP_CM_STORE};
    if (!reader.entries_.emplace(facts.name, entry).second) {
      return Damaged(absl::StrCat("it has a duplicate entry, ", facts.name));
    }
  }
  return reader;
}

absl::Status ZipReader::ReadInto(const ZipEntry& entry, std::span<std::byte> destination) const {
  return Read(entry, destination, [](std::string_view) { return absl::OkStatus(); });
}

absl::Status ZipReader::ReadPart(const ZipEntry& entry, int64_t offset,
                                 std::span<std::byte> destination) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), entry.index, ZIP_FL_COMPRESSED), zip_fclose);
  if (file && zip_fseek(file.get(), offset, SEEK_SET) == 0 &&
      zip_fread(file.get(), destination.data(), destination.size()) == std::ssize(destination))
    return absl::OkStatus();
  return Damaged("a part cannot be read");
}

absl::Status ZipReader::Stream(const ZipEntry& entry,
                               absl::FunctionRef<absl::Status(std::string_view)> consume) const {
  std::vector<std::byte> buffer(std::min<int64_t>(entry.size, 1 << 18));
  return Read(entry, buffer, consume);
}

absl::Status ZipReader::Read(const ZipEntry& entry, std::span<std::byte> buffer,
                             absl::FunctionRef<absl::Status(std::string_view)> consume) const {
  const auto damaged = [&](std::string_view cause) {
    return Damaged(absl::StrCat(zip_get_name(archive_.get(), entry.index, 0), ": ", cause));
  };
  zip_file_t* file = zip_fopen_index(archive_.get(), entry.index, 0);
  if (file == nullptr) return damaged(zip_strerror(archive_.get()));
  const absl::Cleanup closer = [file] { zip_fclose(file); };

  for (int64_t left = entry.size; left > 0;) {
    const int64_t count = std::min(left, std::ssize(buffer));
    const int64_t got = zip_fread(file, buffer.data(), count);
    if (got != count) return damaged(got < 0 ? zip_file_strerror(file) : "it ends early");
    LY_RETURN_IF_ERROR(consume(std::string_view(reinterpret_cast<char*>(buffer.data()), count)));
    left -= count;
  }
  // libzip compares the checksum when a read finds the end.
  char past_end;
  if (entry.has_checksum && zip_fread(file, &past_end, 1) != 0) {
    return damaged("its content does not match its checksum");
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
