#include "libreyolo/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

struct TemporaryPaths {
  static TemporaryPaths& Get() {
    static auto* const all = new TemporaryPaths;
    return *all;
  }

  std::mutex mutex;
  std::set<fs::path> paths;
  int64_t serial = 0;
};

}  // namespace

absl::Status FileError(const fs::path& path, std::string_view action) {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat(path.string(), ": cannot ", action));
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, int64_t max_bytes) {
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

absl::StatusOr<fs::path> WritablePlace(const fs::path& path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::error_code absent;
  if (fs::is_other(path, absent)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), ": it is a pipe, socket or device, which is never replaced. Name a file."));
  }
  fs::path place = path;
  for (int links = 0; fs::is_symlink(place, absent); ++links) {
    if (links == kMostLinks)
      return absl::FailedPreconditionError(path.string() + ": its links form a loop. Remove it.");
    place = place.parent_path() / fs::read_symlink(place, absent);
  }
  return place;
}

absl::StatusOr<std::unique_ptr<TemporaryPath>> TemporaryPath::In(
    const fs::path& folder, const fs::path& subject,
    absl::FunctionRef<bool(const fs::path&)> create) {
  TemporaryPaths& all = TemporaryPaths::Get();
  const std::lock_guard lock(all.mutex);
  std::error_code reported_by_create;
  fs::create_directories(folder, reported_by_create);
  while (true) {
    // Not mkstemp, whose mode ignores the umask; not the file's own name, which may be at the
    // limit.
    const fs::path path = folder / absl::StrCat(".libreyolo-", getpid(), "-", all.serial++, ".tmp");
    if (create(path)) {
      all.paths.insert(path);
      return std::unique_ptr<TemporaryPath>(new TemporaryPath(path));
    }
    if (errno != EEXIST) return FileError(subject, "create it");
  }
}

absl::StatusOr<std::unique_ptr<TemporaryPath>> TemporaryPath::FolderIn(const fs::path& folder) {
  return In(folder, folder, [](const fs::path& path) { return mkdir(path.c_str(), 0777) == 0; });
}

void TemporaryPath::RemoveAllBeforeExit() {
  constexpr int kTries = 10;  // Another thread or a child may still be writing into a folder.
  TemporaryPaths& all = TemporaryPaths::Get();
  all.mutex.lock();
  for (const fs::path& path : all.paths) {
    for (int i = 0; i < kTries; ++i) {
      std::error_code error;
      fs::remove_all(path, error);
      if (!error) break;
    }
  }
}

TemporaryPath::~TemporaryPath() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  TemporaryPaths& all = TemporaryPaths::Get();
  const std::lock_guard lock(all.mutex);
  all.paths.erase(path_);
}

AtomicFile::AtomicFile(fs::path path, std::unique_ptr<TemporaryPath> temporary, int descriptor)
    : path_(std::move(path)), temporary_(std::move(temporary)), descriptor_(descriptor) {}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      temporary_(std::move(other.temporary_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      published_(other.published_) {}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const fs::path& path) {
  LY_ASSIGN_OR_RETURN(const fs::path place, WritablePlace(path));
  int file = -1;
  const auto create = [&](const fs::path& name) {
    file = open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file >= 0;
  };
  LY_ASSIGN_OR_RETURN(auto temporary, TemporaryPath::In(place.parent_path(), path, create));
  return AtomicFile(place, std::move(temporary), file);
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
  return close(std::exchange(descriptor_, -1)) == 0 ? Publish() : FileError(path_, "write it");
}

absl::Status AtomicFile::Publish() {
  if (!published_ && rename(temporary_path().c_str(), path_.c_str()) != 0)
    return FileError(path_, "write it");
  published_ = true;
  return absl::OkStatus();
}

absl::Status WriteFile(const fs::path& path, std::string_view bytes) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LY_RETURN_IF_ERROR(file.Append(bytes));
  return file.Commit();
}

}  // namespace libreyolo
