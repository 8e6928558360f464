// An HTTP server on the loopback interface, for tests, which can also misbehave.
#ifndef LIBREYOLO_BASE_NET_TEST_SERVER_H_
#define LIBREYOLO_BASE_NET_TEST_SERVER_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace libreyolo {

class TestServer {
 public:
  using Headers = std::map<std::string, std::string>;

  struct Request {
    std::string target;  // As sent.
    Headers headers;
  };

  struct Reply {
    int status = 200;
    std::string body;
    Headers headers;
    size_t cut_after = std::string::npos;  // Closes the connection after so many bytes of body.
    bool chunked = false;                  // Sends no Content-Length.
  };

  // `handler` runs on another thread, one request at a time. Range headers are left to it.
  explicit TestServer(std::function<Reply(const Request&)> handler);
  ~TestServer();

  std::string Url(std::string_view path = "") const;
  std::vector<Request> requests() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_NET_TEST_SERVER_H_
