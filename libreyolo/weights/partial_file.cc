#include "libreyolo/weights/partial_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "nlohmann/json.hpp"

namespace libreyolo {

PartialFile::PartialFile(const std::filesystem::path& destination, std::string url)
    : destination_(destination),
      path_(destination.string() + ".part"),
      record_path_(destination.string() + ".part.json"),
      url_(std::move(url)) {
  nlohmann::json record = nlohmann::json::parse(ReadFile(record_path_, 1 << 16).value_or(""),
                                                nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* key) {
    return record.is_object() && record[key].is_string() ? record[key].get<std::string>() : "";
  };
  std::error_code absent;
  const uintmax_t size = std::filesystem::file_size(path_, absent);
  // The validator goes into a header.
  if (absent || field("url") != url_ ||
      std::ranges::any_of(field("validator"), absl::ascii_iscntrl)) {
    return;
  }
  size_ = static_cast<int64_t>(size);
  version_ = {field("validator"), field("linked_etag")};
}

PartialFile::~PartialFile() { Close(); }

absl::Status PartialFile::Restart(RemoteVersion version) {
  Discard();  // First, so that no crash can leave old bytes under the new record.
  version_ = std::move(version);
  LY_RETURN_IF_ERROR(Open());
  if (version_.validator.empty()) return absl::OkStatus();
  const nlohmann::json record = {
      {"url", url_}, {"validator", version_.validator}, {"linked_etag", version_.linked_hash}};
  return WriteFile(record_path_,
                   record.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

absl::Status PartialFile::Append(std::string_view bytes) {
  LY_RETURN_IF_ERROR(Open());
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError(path_, "write it");
    bytes.remove_prefix(count);
    size_ += count;
  }
  return absl::OkStatus();
}

void PartialFile::Discard() {
  Close();
  unlink(path_.c_str());
  unlink(record_path_.c_str());
  version_ = {};
  size_ = 0;
}

absl::Status PartialFile::Commit() {
  LY_RETURN_IF_ERROR(Open());
  if (fsync(descriptor_) != 0 || rename(path_.c_str(), destination_.c_str()) != 0) {
    return FileError(destination_, "write it");
  }
  Discard();
  return absl::OkStatus();
}

absl::Status PartialFile::Open() {
  if (descriptor_ < 0) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
  }
  return descriptor_ < 0 ? FileError(path_, "write it") : absl::OkStatus();
}

void PartialFile::Close() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

}  // namespace libreyolo
