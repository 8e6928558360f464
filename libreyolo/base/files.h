// Reading files, and writing them so that the final name never holds half a file.
// Every error names the file.
#ifndef LIBREYOLO_BASE_FILES_H_
#define LIBREYOLO_BASE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace libreyolo {

// Returns the error for the current `errno`: "<path>: cannot <action>: <cause>".
absl::Status FileError(const std::filesystem::path& path, std::string_view action);

// Returns the bytes of a file or pipe. Fails with ResourceExhausted past `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes);

// A file that is written under a temporary name beside `path`, and removed unless committed.
class AtomicFile {
 public:
  // Creates missing folders.
  static absl::StatusOr<AtomicFile> Create(const std::filesystem::path& path);

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  // Unbuffered.
  absl::Status Append(std::string_view bytes);
  // Gives the file its final name, replacing what was there.
  absl::Status Commit();

  // For libraries that do the writing themselves.
  int descriptor() const { return descriptor_; }
  const std::filesystem::path& temporary_path() const { return temporary_; }

 private:
  AtomicFile(std::filesystem::path path, std::filesystem::path temporary, int descriptor);

  std::filesystem::path path_, temporary_;
  int descriptor_;
};

// Writes a whole file through AtomicFile.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_FILES_H_
