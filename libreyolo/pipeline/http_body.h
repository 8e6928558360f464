// The answer to an HTTP request as a pipe, so that one connection serves for an image or a stream.
#ifndef LIBREYOLO_PIPELINE_HTTP_BODY_H_
#define LIBREYOLO_PIPELINE_HTTP_BODY_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/pipeline/pipe.h"

namespace libreyolo {

class HttpBody {
 public:
  // Returns once the answer has begun. Fails unless its status is 200. Errors do not name the URL.
  static absl::StatusOr<std::unique_ptr<HttpBody>> Open(const std::string& url,
                                                        const std::function<bool()>& stopped);
  ~HttpBody();

  Pipe& pipe() { return pipe_; }
  // Whether it is a stream of JPEG images, as cameras send.
  bool is_multipart() const;
  bool has_length() const;
  // Once the pipe is at its end, says whether the transfer was whole.
  absl::Status status() const;

 private:
  HttpBody(int reading_end, int writing_end) : pipe_(reading_end), writing_end_(writing_end) {}

  void Receive(const std::string& url, const std::function<bool()>& stopped);

  Pipe pipe_;
  const int writing_end_;
  std::atomic<bool> closing_ = false;
  mutable std::mutex mutex_;  // For the next two.
  HttpResponse answer_;
  absl::Status status_;
  std::thread receiver_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_HTTP_BODY_H_
