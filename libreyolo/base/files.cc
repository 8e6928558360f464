#include "libreyolo/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"

namespace libreyolo {

absl::Status FileError(const std::filesystem::path& path, std::string_view action) {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat(path.string(), ": cannot ", action));
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError(path, "open it");
  const absl::Cleanup closer = [file] { close(file); };
  struct stat facts = {};
  if (fstat(file, &facts) != 0) return FileError(path, "read it");

  std::string bytes;
  int64_t size = 0;
  while (std::max<int64_t>(size, facts.st_size) <= max_bytes) {
    // One byte of room past the stated size finds the end without a copy; pipes state none.
    if (size == std::ssize(bytes)) bytes.resize(std::max<int64_t>(facts.st_size + 1, 2 * size));
    const ssize_t count = read(file, bytes.data() + size, bytes.size() - size);
    if (count < 0 && errno != EINTR) return FileError(path, "read it");
    if (count == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += std::max<ssize_t>(count, 0);
  }
  return absl::ResourceExhaustedError(
      absl::StrCat(path.string(), ": the file is too large; the limit is ", max_bytes, " bytes."));
}

AtomicFile::AtomicFile(std::filesystem::path path, std::filesystem::path temporary, int descriptor)
    : path_(std::move(path)), temporary_(std::move(temporary)), descriptor_(descriptor) {}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const std::filesystem::path& path) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  static std::atomic<int64_t> serial = 0;
  while (true) {
    // Not mkstemp, whose mode ignores the umask; not the file's own name, which may be at the
    // limit.
    std::filesystem::path temporary =
        path.parent_path() / absl::StrCat(".libreyolo-", getpid(), "-", serial++, ".tmp");
    const int file = open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) return AtomicFile(path, std::move(temporary), file);
    if (errno != EEXIST) return FileError(path, "create it");
  }
}

absl::Status AtomicFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return FileError(path_, "write it");
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      rename(temporary_.c_str(), path_.c_str()) != 0) {
    return FileError(path_, "write it");
  }
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LY_RETURN_IF_ERROR(file.Append(bytes));
  return file.Commit();
}

}  // namespace libreyolo
