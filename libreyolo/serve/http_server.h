// Accepts connections and hands their requests to one function. cpp-httplib does the parsing.
#ifndef LIBREYOLO_SERVE_HTTP_SERVER_H_
#define LIBREYOLO_SERVE_HTTP_SERVER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "libreyolo/serve/http.h"

namespace libreyolo::serve {

struct HttpLimits {
  static constexpr int kConnections = 1000;
  static constexpr int kFormFields = 64;
  // All the bodies in memory may add up to so many of the largest.
  static constexpr int kLargestBodies = 16;

  int64_t body_bytes = 32'000'000;
  double seconds = 30;  // For receiving a request, and again for sending its response.
};

class HttpServer {
 public:
  // Port 0 takes a free one. Clients wait from now on until Run is called.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(const std::string& host, int port,
                                                            HttpLimits limits);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
  // Calls `handler` on a thread for each connection. Once `stop` is set it accepts no more, and
  // returns when all that it had accepted are answered.
  virtual void Run(const Handler& handler, const std::atomic<bool>& stop) = 0;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_HTTP_SERVER_H_
