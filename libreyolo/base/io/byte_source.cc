#include "libreyolo/base/io/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

absl::Status Truncated() {
  return absl::DataLossError("the file is truncated or damaged. Download or copy it again.");
}

int64_t WrittenAt(const struct stat& facts) {
  return facts.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + facts.st_mtim.tv_nsec;
}

}  // namespace

absl::StatusOr<ByteSource> ByteSource::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  ByteSource source(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), 0);
  struct stat facts = {};
  if (source.descriptor_ < 0 || fstat(source.descriptor_, &facts) != 0) {
    return FileError(path, "open it");
  }
  if (!S_ISREG(facts.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path.string(), ": this is ", S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device",
        ". Give the path of an ordinary file."));
  }
  source.size_ = facts.st_size;
  source.written_ns_ = WrittenAt(facts);
  return source;
}

ByteSource::ByteSource(ByteSource&& other) noexcept
    : memory_(other.memory_),
      descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_),
      written_ns_(other.written_ns_) {}

std::shared_ptr<const ByteSource> ByteSource::Duplicate() const {
  if (descriptor_ < 0) return nullptr;
  ByteSource copy(fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), size_);
  copy.written_ns_ = written_ns_;
  return copy.descriptor_ < 0 ? nullptr : std::make_shared<const ByteSource>(std::move(copy));
}

absl::Status ByteSource::CheckUnchanged() const {
  struct stat facts = {};
  if (fstat(descriptor_, &facts) == 0 && facts.st_size == size_ && WrittenAt(facts) == written_ns_)
    return absl::OkStatus();
  return absl::DataLossError("its weights were overwritten while in use. Load it again.");
}

ByteSource::~ByteSource() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status ByteSource::CheckRange(int64_t offset, int64_t count) const {
  return offset >= 0 && count >= 0 && count <= size_ - offset ? absl::OkStatus() : Truncated();
}

absl::Status ByteSource::ReadInto(int64_t offset, std::span<std::byte> destination) const {
  LY_RETURN_IF_ERROR(CheckRange(offset, std::ssize(destination)));
  if (descriptor_ < 0) {
    std::ranges::copy(std::as_bytes(std::span(memory_)).subspan(offset, destination.size()),
                      destination.begin());
    return absl::OkStatus();
  }
  while (!destination.empty()) {
    const ssize_t count = pread(descriptor_, destination.data(), destination.size(), offset);
    if (count == 0) return Truncated();
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read it");
    destination = destination.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ByteSource::Read(int64_t offset, int64_t count) const {
  LY_RETURN_IF_ERROR(CheckRange(offset, count));
  std::string bytes(count, '\0');
  LY_RETURN_IF_ERROR(ReadInto(offset, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

uint64_t LittleEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = bytes.size(); i-- > 0;) number = number << 8 | static_cast<uint8_t>(bytes[i]);
  return number;
}

}  // namespace libreyolo
