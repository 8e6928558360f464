#include "libreyolo/pipeline/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "libreyolo/base/files.h"

namespace libreyolo {

absl::StatusOr<std::unique_ptr<Pipe>> Pipe::Open(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return FileError(path, "open it");
  return std::make_unique<Pipe>(descriptor);
}

Pipe::~Pipe() { close(descriptor_); }

std::string_view Pipe::Peek(size_t size) {
  char buffer[1 << 16];
  for (size_t count = 1; count > 0 && peeked_.size() < size;) {
    count = ReadFresh(buffer);
    peeked_.append(buffer, count);
  }
  return std::string_view(peeked_).substr(0, size);
}

size_t Pipe::Read(std::span<char> buffer) {
  if (peeked_.empty()) return ReadFresh(buffer);
  const size_t count = peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, count);
  return count;
}

size_t Pipe::ReadFresh(std::span<char> buffer) {
  constexpr int kPatienceMs = 50;
  for (pollfd waited = {descriptor_, POLLIN}; !stopped_();) {
    if (poll(&waited, 1, kPatienceMs) > 0) {
      return std::max<ssize_t>(read(descriptor_, buffer.data(), buffer.size()), 0);
    }
  }
  return 0;
}

}  // namespace libreyolo
