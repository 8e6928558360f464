// A progress bar with the time left, on standard error.
#ifndef LIBREYOLO_BASE_PROGRESS_PROGRESS_BAR_H_
#define LIBREYOLO_BASE_PROGRESS_PROGRESS_BAR_H_

#include <cstdint>
#include <memory>
#include <string_view>

namespace libreyolo {

// Draws on a terminal, at most ten times a second. Not thread-safe.
class ProgressBar {
 public:
  enum class Unit { kItems, kBytes };

  // Turns all bars of this process off or on.
  static void SetEnabled(bool enabled);
  // From now on, where standard error is no terminal, a bar writes a line every ten seconds.
  static void WriteLinesToLogs();

  // With a `total` of 0, which means unknown, only the count is shown.
  ProgressBar(std::string_view label, int64_t total, Unit unit = Unit::kItems);
  // Erases the bar.
  ~ProgressBar();

  void Advance(int64_t amount = 1);

 private:
  struct Display;
  std::unique_ptr<Display> display_;  // Null if nothing is drawn.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_PROGRESS_PROGRESS_BAR_H_
