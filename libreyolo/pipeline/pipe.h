// Standard input or a named pipe, whose first bytes can be looked at before they are read.
#ifndef LIBREYOLO_PIPELINE_PIPE_H_
#define LIBREYOLO_PIPELINE_PIPE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace libreyolo {

// A read error counts as the end.
class Pipe {
 public:
  // "-" is standard input.
  static absl::StatusOr<std::unique_ptr<Pipe>> Open(const std::string& path);
  explicit Pipe(int descriptor) : descriptor_(descriptor) {}
  Pipe(const Pipe&) = delete;
  ~Pipe();

  // While `stopped` returns true, the pipe seems to be at its end.
  void StopWhen(std::function<bool()> stopped) { stopped_ = std::move(stopped); }

  // The next `size` bytes, or those before the end. They stay unread.
  std::string_view Peek(size_t size);
  // Returns how much of the buffer it filled, which is 0 at the end.
  size_t Read(std::span<char> buffer);

 private:
  size_t ReadFresh(std::span<char> buffer);

  const int descriptor_;
  std::function<bool()> stopped_ = [] { return false; };
  std::string peeked_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_PIPE_H_
