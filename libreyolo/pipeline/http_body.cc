#include "libreyolo/pipeline/http_body.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"

namespace libreyolo {

absl::StatusOr<std::unique_ptr<HttpBody>> HttpBody::Open(const std::string& url,
                                                         const std::function<bool()>& stopped) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return absl::ErrnoToStatus(errno, "cannot open it");
  std::unique_ptr<HttpBody> body(new HttpBody(ends[0], ends[1]));
  body->pipe_.StopWhen(stopped);
  body->receiver_ = std::thread(&HttpBody::Receive, body.get(), url, stopped);
  if (body->pipe_.Peek(1).empty()) LY_RETURN_IF_ERROR(body->status());
  return body;
}

HttpBody::~HttpBody() {
  closing_ = true;
  shutdown(writing_end_, SHUT_RDWR);
  if (receiver_.joinable()) receiver_.join();
  close(writing_end_);
}

void HttpBody::Receive(const std::string& url, const std::function<bool()>& stopped) {
  constexpr int kSilenceSeconds = 15;
  const auto on_answer = [&](const HttpResponses& responses) {
    const std::lock_guard lock(mutex_);
    answer_ = responses.back();
    if (answer_.status == 200) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrCat("the server answered with HTTP status ", answer_.status, "."));
  };
  const auto on_data = [&](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t count = send(writing_end_, piece.data(), piece.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR) return absl::CancelledError();
      piece.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return absl::OkStatus();
  };
  // A bare @ or # in a password would end the address early.
  const Url parts(url);
  std::string address = url;
  if (!parts.credentials.empty()) {
    address = absl::StrCat(
        parts.scheme, "://",
        absl::StrReplaceAll(parts.credentials, {{"@", "%40"}, {"#", "%23"}, {"?", "%3F"}}), "@",
        parts.host, parts.path, parts.query);
  }
  const HttpRequest request = {.url = address,
                               .negotiates_password = true,
                               .silence_seconds = kSilenceSeconds,
                               .stopped = [&] { return closing_ || stopped(); }};
  const absl::Status status = HttpGet(request, on_answer, on_data);
  const std::lock_guard lock(mutex_);
  status_ = status;
  shutdown(writing_end_, SHUT_WR);
}

bool HttpBody::is_multipart() const {
  const std::lock_guard lock(mutex_);
  return absl::StartsWithIgnoreCase(answer_.header("content-type"), "multipart/");
}

bool HttpBody::has_length() const {
  const std::lock_guard lock(mutex_);
  return !answer_.header("content-length").empty();
}

absl::Status HttpBody::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace libreyolo
