#include "libreyolo/base/net/test_server.h"

#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "httplib.h"

namespace libreyolo {
namespace {

void Send(const TestServer::Reply& reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (reply.body.empty()) return;
  const auto write = [reply](httplib::DataSink& sink) {
    sink.write(reply.body.data(), std::min(reply.body.size(), reply.cut_after));
    if (reply.cut_after < reply.body.size()) return false;
    if (reply.chunked) sink.done();
    return true;
  };
  const std::string type = response.get_header_value("Content-Type", "application/octet-stream");
  if (reply.chunked) {
    response.set_chunked_content_provider(
        type, [write](size_t, httplib::DataSink& sink) { return write(sink); });
  } else {
    response.set_content_provider(
        reply.body.size(), type,
        [write](size_t, size_t, httplib::DataSink& sink) { return write(sink); });
  }
}

}  // namespace

struct TestServer::State {
  httplib::Server server;
  int port = 0;
  std::thread thread;
  std::mutex mutex;
  std::vector<Request> requests;
};

TestServer::TestServer(std::function<Reply(const Request&)> handler)
    : state_(std::make_unique<State>()) {
  state_->server.Get(".*", [this, handler = std::move(handler)](const httplib::Request& request,
                                                                httplib::Response& response) {
    // Otherwise the library would cut the body to the range by itself.
    const_cast<httplib::Request&>(request).ranges.clear();
    const std::lock_guard lock(state_->mutex);
    state_->requests.push_back({request.target, {request.headers.begin(), request.headers.end()}});
    Send(handler(state_->requests.back()), response);
  });
  state_->port = state_->server.bind_to_any_port("127.0.0.1");
  state_->thread = std::thread([this] { state_->server.listen_after_bind(); });
  state_->server.wait_until_ready();
}

TestServer::~TestServer() {
  state_->server.stop();
  state_->thread.join();
}

std::string TestServer::Url(std::string_view path) const {
  return absl::StrCat("http://127.0.0.1:", state_->port, path);
}

std::vector<TestServer::Request> TestServer::requests() const {
  const std::lock_guard lock(state_->mutex);
  return state_->requests;
}

}  // namespace libreyolo
