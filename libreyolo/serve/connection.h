// A client's socket, with deadlines, so that a client that trickles bytes cannot keep it for ever.
#ifndef LIBREYOLO_SERVE_CONNECTION_H_
#define LIBREYOLO_SERVE_CONNECTION_H_

#include <sys/types.h>

#include <array>
#include <chrono>
#include <span>
#include <string_view>

namespace libreyolo::serve {

class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Connection(int socket);  // Takes the socket over.
  Connection(const Connection&) = delete;
  ~Connection();

  int socket() const { return socket_; }

  // Reads and writes fail once so many seconds from now have passed.
  void AllowSeconds(double seconds);
  bool past_deadline() const { return Clock::now() >= deadline_; }

  bool has_buffered() const { return !buffered_.empty(); }
  // These return false at the deadline. The end of the stream counts as readable.
  bool WaitUntilReadable() const;
  bool WaitUntilWritable() const;
  // As recv and send do.
  ssize_t Read(std::span<char> into);
  ssize_t Write(std::string_view bytes);

  // Closing a socket that has unread bytes resets it, which can destroy a response on its way. This
  // sends the end of the stream, and discards what still comes for a moment.
  void Linger();

 private:
  bool WaitFor(short event) const;

  const int socket_;
  Clock::time_point deadline_;
  std::array<char, 16384> buffer_;
  std::string_view buffered_;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_CONNECTION_H_
