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
  std::string sha256;  // In hexadecimal, if it is pinned.
  std::string notice;  // About its licence; given as a warning before the transfer.
};

struct DownloadOptions {
  BearerToken bearer;
  bool offline = false;
  std::function<void(std::chrono::seconds)> wait;  // Between attempts. Sleeps by default.
};

// Does nothing if `path` exists. Resumes an earlier transfer, tries four times, and lets only one
// of several processes do the work. Errors are Unavailable, and name the URL.
absl::Status Download(const RemoteFile& remote, const std::filesystem::path& path,
                      const DownloadOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_DOWNLOAD_H_
