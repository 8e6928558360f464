#include "libreyolo/serve/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace libreyolo::serve {

Connection::Connection(int socket) : socket_(socket) {
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::~Connection() { close(socket_); }

void Connection::AllowSeconds(double seconds) {
  deadline_ = Clock::now() +
              std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

bool Connection::WaitFor(short event) const {
  while (!past_deadline()) {
    pollfd watched = {socket_, event};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    const int ready = poll(&watched, 1, std::max(static_cast<int>(left.count()), 0));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
  return false;
}

bool Connection::WaitUntilReadable() const { return has_buffered() || WaitFor(POLLIN); }
bool Connection::WaitUntilWritable() const { return WaitFor(POLLOUT); }

ssize_t Connection::Read(std::span<char> into) {
  while (!has_buffered()) {
    if (!WaitUntilReadable()) return -1;
    const ssize_t count = recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (count > 0) {
      buffered_ = {buffer_.data(), static_cast<size_t>(count)};
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      return count;
    }
  }
  const size_t count = buffered_.copy(into.data(), into.size());
  buffered_.remove_prefix(count);
  return static_cast<ssize_t>(count);
}

ssize_t Connection::Write(std::string_view bytes) {
  while (WaitUntilWritable()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) return count;
  }
  return -1;
}

void Connection::Linger() {
  shutdown(socket_, SHUT_WR);
  AllowSeconds(1);
  std::array<char, 4096> discarded;
  while (Read(discarded) > 0) continue;
}

}  // namespace libreyolo::serve
