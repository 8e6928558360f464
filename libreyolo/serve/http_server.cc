#include "libreyolo/serve/http_server.h"

#include <httplib.h>
#include <poll.h>
#include <sys/socket.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/serve/connection.h"
#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {
namespace {

constexpr double kIdleSeconds = 75;  // Longer than balancers keep an idle connection.
constexpr double kGraceSeconds = 1;  // The same while stopping, or short of connections.
constexpr double kPollSeconds = 0.05;
constexpr int64_t kHeadBytes = 65536;

class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  // The library keeps a line in memory until it ends, so what it may read has a limit.
  void AllowBytes(int64_t bytes) { bytes_left_ = bytes; }

  bool is_readable() const override { return connection_.has_buffered(); }
  bool wait_readable() const override { return connection_.WaitUntilReadable(); }
  bool wait_writable() const override { return connection_.WaitUntilWritable(); }
  ssize_t read(char* into, size_t size) override {
    const ssize_t count = bytes_left_ > 0 ? connection_.Read({into, size}) : -1;
    bytes_left_ -= std::max<ssize_t>(count, 0);
    return count;
  }
  ssize_t write(const char* bytes, size_t size) override {
    return connection_.Write({bytes, size});
  }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return connection_.socket(); }
  time_t duration() const override { return 0; }

 private:
  Connection& connection_;
  int64_t bytes_left_ = kHeadBytes;
};

// One request and what becomes of its connection.
class Exchange final : public Request {
 public:
  Exchange(Connection& connection, const HttpLimits& limits, std::atomic<int64_t>& all_bytes)
      : connection(connection), limits_(limits), all_bytes_(all_bytes) {}
  ~Exchange() override { all_bytes_ -= bytes_; }

  std::string Header(const std::string& name) const override {
    return parsed->get_header_value(name);
  }
  bool Abandoned() const override { return parsed->is_connection_closed(); }

  absl::StatusOr<const std::vector<Part>*> Body() override {
    if (reader != nullptr) received_ = Receive(*std::exchange(reader, nullptr));
    if (!received_.ok()) return received_;
    return &parts_;
  }

  Connection& connection;
  const httplib::Request* parsed = nullptr;
  const httplib::ContentReader* reader = nullptr;  // Until the body is read.
  bool closes = false;

 private:
  absl::Status BodyTooLarge() const {
    return Fail(kTooLarge, absl::StrCat("The body is over ", limits_.body_bytes, " bytes."),
                "Send a smaller image, or raise the server's max_bytes.");
  }

  absl::Status Append(std::string_view bytes) {
    bytes_ += std::ssize(bytes);
    const int64_t all = all_bytes_ += std::ssize(bytes);
    if (bytes_ > limits_.body_bytes) return BodyTooLarge();
    if (all > HttpLimits::kLargestBodies * limits_.body_bytes)
      return Fail(kBusy, "The server is receiving too much at once.", "Try again.");
    parts_.back().content += bytes;
    return absl::OkStatus();
  }

  absl::Status Receive(const httplib::ContentReader& read) {
    if (std::cmp_greater(parsed->get_header_value_u64("Content-Length"), limits_.body_bytes))
      return BodyTooLarge();
    absl::Status status;
    const auto begin_part = [&](const httplib::FormData& field) {
      parts_.push_back({field.name, field.filename});
      if (std::ssize(parts_) > HttpLimits::kFormFields)
        status = Fail(kTooLarge,
                      absl::StrCat("The form has over ", HttpLimits::kFormFields, " fields."));
      return status.ok();
    };
    const auto append = [&](const char* bytes, size_t size) {
      return (status = Append({bytes, size})).ok();
    };
    const bool is_form = parsed->is_multipart_form_data();
    if (!is_form) parts_.emplace_back();
    const bool whole = is_form ? read(begin_part, append) : read(append);
    if (whole || !status.ok()) return status;
    if (connection.past_deadline())
      return Fail(kTooSlow,
                  absl::StrCat("The request did not arrive within ", limits_.seconds, " s."));
    return Fail(kBadRequest,
                "The body is cut short, compressed, or not the form that its headers say.");
  }

  const HttpLimits& limits_;
  std::atomic<int64_t>& all_bytes_;
  int64_t bytes_ = 0;
  std::vector<Part> parts_;
  absl::Status received_;
};

// The library gives its callbacks no argument of ours.
thread_local Exchange* current_exchange = nullptr;

// Of the library's own server this uses the parser alone. Its fixed number of threads would let a
// few slow clients block all others, and it drops waiting connections when it stops.
class LibraryServer final : public HttpServer, httplib::Server {
 public:
  explicit LibraryServer(HttpLimits limits) : limits_(limits) {
    // The default also sets SO_REUSEPORT, with which a second server would share the port
    // unnoticed.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    set_payload_max_length(std::numeric_limits<size_t>::max());  // Exchange has the limit.
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST" && httplib::detail::expect_content(request))
        return HandlerResponse::Unhandled;
      Answer(request, nullptr, response);
      return HandlerResponse::Handled;
    });
    Post("/", [this](const httplib::Request& request, httplib::Response& response,
                     const httplib::ContentReader& reader) { Answer(request, &reader, response); });
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& response) { BeforeSending(response); });
  }

  ~LibraryServer() override { CloseListener(); }

  bool Bind(const std::string& host, int port) {
    port_ = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
    return port_ > 0 && ::listen(svr_sock_, SOMAXCONN) == 0;
  }

  int port() const override { return port_; }

  void Run(const serve::Handler& handler, const std::atomic<bool>& stop) override {
    handler_ = &handler;
    stop_ = &stop;
    while (!stop) AcceptWithin(kPollSeconds);
    // The kernel has accepted these already, and their clients may have sent their requests.
    for (int i = 0; i < SOMAXCONN && AcceptWithin(0); ++i) continue;
    CloseListener();
    std::unique_lock lock(mutex_);
    all_closed_.wait(lock, [&] { return connections_ == 0; });
  }

 private:
  void CloseListener() {
    if (svr_sock_ != INVALID_SOCKET) close(svr_sock_.exchange(INVALID_SOCKET));
  }

  bool AcceptWithin(double seconds) {
    pollfd listener = {svr_sock_, POLLIN};
    if (poll(&listener, 1, static_cast<int>(1000 * seconds)) <= 0) return false;
    const int socket = accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) {
      poll(nullptr, 0, 10);  // It may be out of descriptors.
    } else if (!StartThreadFor(socket)) {
      constexpr std::string_view kFull =
          "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: "
          "close\r\n\r\n";
      send(socket, kFull.data(), kFull.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      close(socket);
    }
    return true;
  }

  bool StartThreadFor(int socket) {
    const std::lock_guard lock(mutex_);
    if (connections_ >= HttpLimits::kConnections) return false;
    try {
      std::thread([this, socket] {
        Converse(socket);
        std::unique_lock ending(mutex_);
        --connections_;
        std::notify_all_at_thread_exit(all_closed_, std::move(ending));
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++connections_;
    return true;
  }

  void Converse(int socket) {
    Connection connection(socket);
    try {
      while (AwaitRequest(connection)) {
        if (!ServeRequest(connection)) return connection.Linger();
      }
    } catch (const std::bad_alloc&) {
      connection.Linger();
    }
  }

  bool AwaitRequest(Connection& connection) const {
    for (int polls = 0;; ++polls) {
      connection.AllowSeconds(kPollSeconds);
      if (connection.WaitUntilReadable()) return true;
      const bool hurries = *stop_ || connections_ > HttpLimits::kConnections / 2;
      if (polls * kPollSeconds >= (hurries ? kGraceSeconds : kIdleSeconds)) return false;
    }
  }

  // Returns whether the connection can take another.
  bool ServeRequest(Connection& connection) {
    connection.AllowSeconds(limits_.seconds);
    Exchange exchange(connection, limits_, body_bytes_);
    current_exchange = &exchange;
    const absl::Cleanup forget = [] { current_exchange = nullptr; };
    ConnectionStream stream(connection);
    const auto after_head = [&](httplib::Request& request) {
      // Routing is the handler's work. The library's would run a regular expression on the path.
      exchange.path = std::exchange(request.path, "/");
      request.ranges.clear();
      // A body that is refused is still read to its end if it can be, so that the client listens.
      stream.AllowBytes(4 * limits_.body_bytes + kHeadBytes);
    };
    bool closed = false;
    const bool answered =
        process_request(stream, "", 0, "", 0, /*close_connection=*/false, closed, after_head);
    return answered && !closed && !exchange.closes;
  }

  void Answer(const httplib::Request& request, const httplib::ContentReader* reader,
              httplib::Response& response) const {
    Exchange& exchange = *current_exchange;
    exchange.parsed = &request;
    exchange.reader = reader;
    exchange.method = request.method;
    exchange.query.assign(request.params.begin(), request.params.end());
    Response ours = (*handler_)(exchange);
    response.status = ours.status;
    for (const auto& [name, value] : ours.headers) response.set_header(name, value);
    response.set_content(std::move(ours.body), ours.content_type);
  }

  void BeforeSending(httplib::Response& response) const {
    Exchange& exchange = *current_exchange;
    exchange.connection.AllowSeconds(limits_.seconds);
    response.headers.erase("Keep-Alive");
    if (*stop_ && !response.has_header("Connection")) response.set_header("Connection", "close");
    exchange.closes = response.has_header("Connection");
  }

  const HttpLimits limits_;
  int port_ = -1;
  const serve::Handler* handler_ = nullptr;
  const std::atomic<bool>* stop_ = nullptr;
  std::atomic<int64_t> body_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable all_closed_;
  std::atomic<int> connections_ = 0;  // Changed under the mutex.
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(const std::string& host, int port,
                                                               HttpLimits limits) {
  auto server = std::make_unique<LibraryServer>(limits);
  errno = 0;
  if (server->Bind(host, port)) return server;
  return Fail(
      kIoError,
      absl::StrCat("Cannot listen on ", host, ", port ", port, ": ",
                   errno == 0 ? "it is no address" : std::generic_category().message(errno), "."),
      "Give another port, or port=0 for a free one, and a host that is this machine's.");
}

}  // namespace libreyolo::serve
