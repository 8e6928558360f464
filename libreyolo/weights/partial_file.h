// The bytes of an unfinished download, <file>.part, and what they are part of, <file>.part.json.
#ifndef LIBREYOLO_WEIGHTS_PARTIAL_FILE_H_
#define LIBREYOLO_WEIGHTS_PARTIAL_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace libreyolo {

// Tells one version of a remote file from another. Either may be empty.
struct RemoteVersion {
  std::string validator;    // A strong ETag, else Last-Modified.
  std::string linked_hash;  // The Hub's hash of the content.
};

// The caller holds the download's lock.
class PartialFile {
 public:
  // Takes up what an earlier process left of the same URL.
  PartialFile(const std::filesystem::path& destination, std::string url);
  PartialFile(const PartialFile&) = delete;
  ~PartialFile();

  const std::filesystem::path& path() const { return path_; }
  const RemoteVersion& version() const { return version_; }
  int64_t size() const { return size_; }
  bool CanResume() const { return size_ > 0 && !version_.validator.empty(); }

  // Empties the file, to take `version` from its start.
  absl::Status Restart(RemoteVersion version);
  absl::Status Append(std::string_view bytes);
  void Discard();
  // Gives the bytes their final name.
  absl::Status Commit();

 private:
  absl::Status Open();
  void Close();

  const std::filesystem::path destination_, path_, record_path_;
  const std::string url_;
  RemoteVersion version_;
  int64_t size_ = 0;
  int descriptor_ = -1;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_PARTIAL_FILE_H_
