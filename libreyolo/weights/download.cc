#include "libreyolo/weights/download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/weights/partial_file.h"
#include "libreyolo/weights/refusal.h"
#include "libreyolo/weights/verify.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

using namespace std::chrono_literals;

constexpr int kAttempts = 4;

// The Hub puts these on its redirect. The answer's own ETag is a CDN's, and no hash of the content.
std::string_view LinkedHeader(const HttpResponses& responses, std::string_view name) {
  for (const HttpResponse& response : responses) {
    if (!response.header(name).empty()) return response.header(name);
  }
  return {};
}

RemoteVersion VersionOf(const HttpResponses& responses) {
  const std::string_view etag = responses.back().header("etag");
  const bool is_strong = !etag.empty() && !etag.starts_with("W/");
  RemoteVersion version = {
      std::string(is_strong ? etag : responses.back().header("last-modified"))};
  RE2::FullMatch(LinkedHeader(responses, "x-linked-etag"),
                 R"re((?:W/)?"?([[:xdigit:]]{64}|[[:xdigit:]]{40})"?)re", &version.linked_hash);
  return version;
}

bool Contradicts(const RemoteVersion& a, const RemoteVersion& b) {
  const auto differ = [](const std::string& x, const std::string& y) {
    return !x.empty() && !y.empty() && x != y;
  };
  return differ(a.validator, b.validator) || differ(a.linked_hash, b.linked_hash);
}

std::optional<int64_t> TotalSize(const HttpResponses& responses) {
  const HttpResponse& answer = responses.back();
  int64_t size = 0;
  const bool stated = answer.status == 200
                          ? absl::SimpleAtoi(answer.header("content-length"), &size)
                          : RE2::PartialMatch(answer.header("content-range"), R"(/(\d+)$)", &size);
  if (stated || absl::SimpleAtoi(LinkedHeader(responses, "x-linked-size"), &size)) return size;
  return std::nullopt;
}

// One request, and the checks of what it brought. It fails with Unavailable if another may
// succeed, and with Aborted if the bytes from earlier were of no use and are now gone.
class Attempt {
 public:
  Attempt(const RemoteFile& remote, PartialFile& part)
      : remote_(remote), part_(part), resuming_(part.CanResume()) {}

  absl::Status Run(const BearerToken& bearer) {
    HttpRequest request = {.url = remote_.url, .bearer = bearer};
    if (resuming_) {
      request.headers = {absl::StrCat("Range: bytes=", part_.size(), "-"),
                         "If-Range: " + part_.version().validator};
    }
    LY_RETURN_IF_ERROR(HttpGet(
        request, [this](const HttpResponses& responses) { return Begin(responses); },
        [this](std::string_view bytes) { return Take(bytes); }));
    if (total_ && part_.size() != *total_) {
      return absl::UnavailableError(
          absl::StrCat("the connection was cut: ", part_.size(), " of ", *total_, " bytes came."));
    }
    return Verify();
  }

  std::chrono::seconds requested_wait() const { return requested_wait_; }

 private:
  absl::Status Begin(const HttpResponses& responses) {
    const HttpResponse& answer = responses.back();
    const RemoteVersion version = VersionOf(responses);
    total_ = TotalSize(responses);
    if (answer.status == 200) {
      if (absl::StartsWith(answer.header("content-type"), "text/html")) {
        return absl::FailedPreconditionError(
            "the server sent an HTML web page in place of the file. Check the address, and whether "
            "your network wants you to sign in.");
      }
      resuming_ = false;
      LY_RETURN_IF_ERROR(part_.Restart(version));
    } else if (resuming_ && answer.status == 206) {
      const bool continues = absl::StartsWith(answer.header("content-range"),
                                              absl::StrCat("bytes ", part_.size(), "-"));
      if (!continues || Contradicts(version, part_.version())) return StartAgain();
    } else if (resuming_ && answer.status == 416) {
      const bool same = version.validator == part_.version().validator || !ExpectedHash().empty();
      if (total_ != part_.size() || !same || Contradicts(version, part_.version()))
        return StartAgain();
      return absl::OkStatus();
    } else {
      const Refusal refusal = ExplainRefusal(responses);
      requested_wait_ = refusal.wait;
      return refusal.transient ? absl::UnavailableError(refusal.message)
                               : absl::FailedPreconditionError(refusal.message);
    }
    bar_.emplace(part_.path().stem().string(), total_.value_or(0) - part_.size(),
                 ProgressBar::Unit::kBytes);
    return absl::OkStatus();
  }

  absl::Status Take(std::string_view bytes) {
    if (!bar_) return absl::OkStatus();  // The text of a 416 is not part of the file.
    if (total_ && part_.size() + std::ssize(bytes) > *total_) {
      part_.Discard();
      return absl::UnavailableError(
          absl::StrCat("the server sent more than its ", *total_, " bytes."));
    }
    bar_->Advance(std::ssize(bytes));
    const absl::Status written = part_.Append(bytes);
    return written.ok() ? written : absl::FailedPreconditionError(written.message());
  }

  absl::Status Verify() {
    const absl::Status verdict = VerifyFile(part_.path(), ExpectedHash());
    if (!absl::IsDataLoss(verdict)) return verdict;
    if (resuming_) return StartAgain();
    part_.Discard();
    return verdict;
  }

  const std::string& ExpectedHash() const {
    return remote_.sha256.empty() ? part_.version().linked_hash : remote_.sha256;
  }

  absl::Status StartAgain() {
    part_.Discard();
    return absl::AbortedError("");
  }

  const RemoteFile& remote_;
  PartialFile& part_;
  bool resuming_;
  std::optional<int64_t> total_;
  std::optional<ProgressBar> bar_;
  std::chrono::seconds requested_wait_{0};
};

void WaitToTryAgain(const std::string& url, const absl::Status& cause, int failures,
                    std::chrono::seconds requested, const DownloadOptions& options) {
  const std::chrono::seconds wait = std::max(1s * (1 << (failures - 1)), requested);
  Warn(absl::StrCat("Trying ", url, " again in ", wait.count(), " s: ", cause.message()));
  options.wait ? options.wait(wait) : std::this_thread::sleep_for(wait);
}

std::filesystem::path VersionFileOf(std::filesystem::path path) {
  return path.replace_filename("." + path.filename().string() + ".version");
}

// A CDN's validator may differ between its servers, so the Hub's hash comes first.
const std::string& VersionText(const RemoteVersion& version) {
  return version.linked_hash.empty() ? version.validator : version.linked_hash;
}

absl::Status Transfer(const RemoteFile& remote, PartialFile& part, const DownloadOptions& options) {
  int64_t furthest = part.size();
  for (int failures = 0;;) {
    std::optional<Attempt> attempt(std::in_place, remote, part);
    const absl::Status status = attempt->Run(options.bearer);
    if (status.ok() || !(absl::IsAborted(status) || absl::IsUnavailable(status))) return status;
    if (absl::IsAborted(status)) continue;  // Never twice in a row: nothing is left to resume.
    if (part.CanResume() && part.size() > furthest) {
      furthest = part.size();
      failures = 0;
    }
    if (++failures == kAttempts) return status;
    const std::chrono::seconds requested = attempt->requested_wait();
    attempt.reset();  // Erases its bar.
    WaitToTryAgain(remote.url, status, failures, requested, options);
  }
}

absl::Status WaitForLock(int descriptor, const std::filesystem::path& path) {
  constexpr auto kPoll = 100ms;
  for (auto waited = 0ms; waited < 6h; waited += kPoll) {
    // A file system may have no locks. The hash then catches a clash.
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return absl::OkStatus();
    if (waited == 2s)
      Warn(absl::StrCat("Waiting for another process, which holds ", path.string(), "."));
    std::this_thread::sleep_for(kPoll);
  }
  return absl::DeadlineExceededError(
      absl::StrCat("another process has held ", path.string(), " for six hours. End it."));
}

absl::Status DownloadUnderLock(const RemoteFile& remote, const std::filesystem::path& path,
                               const DownloadOptions& options) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  const std::filesystem::path lock_path = path.string() + ".download.lock";
  const int lock = open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (lock < 0) return FileError(lock_path, "create it");
  const absl::Cleanup unlocker = [lock] { close(lock); };
  if (ftruncate(lock, 1) != 0)
    return FileError(lock_path, "write it");  // Python on Windows locks that byte.
  LY_RETURN_IF_ERROR(WaitForLock(lock, lock_path));
  if (!options.replace && access(path.c_str(), F_OK) == 0) return absl::OkStatus();

  PartialFile part(path, remote.url);
  absl::Status status = Transfer(remote, part, options);
  const std::string version = VersionText(part.version());
  if (status.ok()) status = part.Commit();
  if (status.ok() && remote.may_change) return WriteFile(VersionFileOf(path), version);
  if (status.ok() || part.size() == 0) return status;
  return absl::UnavailableError(
      absl::StrCat(status.message(), status.message().ends_with('.') ? "" : ".", " The ",
                   part.size(), " bytes so far are kept in ", part.path().string(), "."));
}

}  // namespace

absl::Status Download(const RemoteFile& remote, const std::filesystem::path& path,
                      const DownloadOptions& options) {
  if (!options.replace && access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  if (options.offline) {
    return absl::UnavailableError(absl::StrCat(path.string(),
                                               " is missing, and offline mode is on. Unset "
                                               "HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE, or copy ",
                                               remote.url, " there."));
  }
  if (!remote.notice.empty()) Warn(remote.notice);
  const absl::Status status = DownloadUnderLock(remote, path, options);
  if (status.ok()) return status;
  return absl::UnavailableError(
      absl::StrCat("cannot download ", remote.url, ": ", status.message()));
}

absl::StatusOr<bool> HasChanged(const RemoteFile& remote, const std::filesystem::path& path,
                                const DownloadOptions& options) {
  std::optional<HttpResponses> answer;
  const auto keep = [&](const HttpResponses& responses) {
    answer = responses;
    return absl::CancelledError();
  };
  const absl::Status status = HttpGet({.url = remote.url, .bearer = options.bearer}, keep,
                                      [](std::string_view) { return absl::OkStatus(); });
  if (!answer) return absl::UnavailableError(status.message());
  if (answer->back().status != 200) return absl::UnavailableError(ExplainRefusal(*answer).message);
  const RemoteVersion version = VersionOf(*answer);
  const std::string known = ReadFile(VersionFileOf(path), 1 << 16).value_or("");
  if (!known.empty() && !VersionText(version).empty()) return known != VersionText(version);

  // The file came without a record of its version, so its content has to tell.
  std::error_code absent;
  const std::optional<int64_t> size = TotalSize(*answer);
  if (size && std::cmp_not_equal(*size, std::filesystem::file_size(path, absent))) return true;
  if (!version.linked_hash.empty() && absl::IsDataLoss(VerifyFile(path, version.linked_hash)))
    return true;
  WriteFile(VersionFileOf(path), VersionText(version)).IgnoreError();  // It only saves time.
  return false;
}

absl::StatusOr<std::string> FetchPatiently(const std::string& url, int64_t max_bytes,
                                           const DownloadOptions& options) {
  for (int failures = 1;; ++failures) {
    Refusal refusal;
    const auto explain = [&](const HttpResponses& responses) {
      refusal = ExplainRefusal(responses);
    };
    absl::StatusOr<std::string> body =
        Fetch({.url = url, .bearer = options.bearer}, max_bytes, explain);
    if (body.ok() || !refusal.transient || failures == kAttempts) return body;
    WaitToTryAgain(url, absl::UnavailableError(refusal.message), failures, refusal.wait, options);
  }
}

}  // namespace libreyolo
