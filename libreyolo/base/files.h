// Reading files, and writing them so that the final name never holds half a file.
// Every error names the file.
#ifndef LIBREYOLO_BASE_FILES_H_
#define LIBREYOLO_BASE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace libreyolo {

// Returns the error for the current `errno`: "<path>: cannot <action>: <cause>".
absl::Status FileError(const std::filesystem::path& path, std::string_view action);

// Returns the bytes of a file or pipe. Fails with ResourceExhausted past `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes);

// The place that writing to `path` means, which for a link is where it leads. Fails with
// FailedPrecondition if a pipe, socket or device is there, since a rename would destroy it.
absl::StatusOr<std::filesystem::path> WritablePlace(const std::filesystem::path& path);

// A hidden name for unfinished work. Whatever has that name is removed with this object.
class TemporaryPath {
 public:
  // Calls `create` with new names in `folder`, which is made if it is missing, until it returns
  // true or fails with another `errno` than EEXIST. Errors name `subject`.
  static absl::StatusOr<std::unique_ptr<TemporaryPath>> In(
      const std::filesystem::path& folder, const std::filesystem::path& subject,
      absl::FunctionRef<bool(const std::filesystem::path&)> create);
  static absl::StatusOr<std::unique_ptr<TemporaryPath>> FolderIn(
      const std::filesystem::path& folder);

  // For a process that is about to end without running destructors. Other threads that then touch
  // a TemporaryPath wait for ever.
  static void RemoveAllBeforeExit();

  TemporaryPath(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryPath(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path path_;
};

// A file that is written under a temporary name beside `path`, and removed unless committed.
class AtomicFile {
 public:
  // Creates missing folders. Follows a link and fails as WritablePlace does.
  static absl::StatusOr<AtomicFile> Create(const std::filesystem::path& path);

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  // Unbuffered.
  absl::Status Append(std::string_view bytes);
  // Gives the file its final name, replacing what was there.
  absl::Status Commit();
  // The same, but it stays open. For a file that must be read while it grows, and that is valid
  // after each write. Commit must still close it.
  absl::Status Publish();

  // For libraries that do the writing themselves.
  int descriptor() const { return descriptor_; }
  const std::filesystem::path& temporary_path() const { return temporary_->path(); }

 private:
  AtomicFile(std::filesystem::path path, std::unique_ptr<TemporaryPath> temporary, int descriptor);

  std::filesystem::path path_;
  std::unique_ptr<TemporaryPath> temporary_;
  int descriptor_;
  bool published_ = false;
};

// Writes a whole file through AtomicFile.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_FILES_H_
