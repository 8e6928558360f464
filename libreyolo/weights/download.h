// Downloads a file so that its final name never holds a bad one. The side files (.part, .part.json
// and .download.lock) are Python LibreYOLO's, so that both can share a folder.
#ifndef LIBREYOLO_WEIGHTS_DOWNLOAD_H_
#define LIBREYOLO_WEIGHTS_DOWNLOAD_H_

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "libreyolo/base/net/http.h"

namespace libreyolo {

struct RemoteFile {
  std::string url;
  std::string sha256;       // In hexadecimal, if it is pinned.
  std::string notice;       // About its licence; given as a warning before the transfer.
  bool may_change = false;  // Its version is then kept beside the file, for HasChanged.
};

struct DownloadOptions {
  BearerToken bearer;
  bool offline = false;
  std::function<void(std::chrono::seconds)> wait;  // Between attempts. Sleeps by default.
  bool replace = false;                            // Downloads even if the file exists.
};

// Does nothing if `path` exists. Resumes an earlier transfer, gives up after four tries in a row
// that bring nothing new, and lets only one of several processes do the work. Errors are
// Unavailable, and name the URL.
absl::Status Download(const RemoteFile& remote, const std::filesystem::path& path,
                      const DownloadOptions& options);

// Asks the server whether it has another version than `path`, without fetching it. Fails with
// Unavailable if the server cannot say.
absl::StatusOr<bool> HasChanged(const RemoteFile& remote, const std::filesystem::path& path,
                                const DownloadOptions& options);

// The body of a small answer. A server that says that it is busy is asked four times.
absl::StatusOr<std::string> FetchPatiently(const std::string& url, int64_t max_bytes,
                                           const DownloadOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_DOWNLOAD_H_
