#include "libreyolo/base/progress/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "indicators/progress_bar.hpp"
#include "libreyolo/base/text.h"

namespace libreyolo {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> bars_enabled = true, writes_lines = false;

constexpr std::chrono::seconds kBetweenLines{10};

std::string CountText(int64_t count, ProgressBar::Unit unit) {
  if (unit == ProgressBar::Unit::kItems) return std::to_string(count);
  return absl::StrFormat("%.1f MB", static_cast<double>(count) / 1e6);
}

}  // namespace

struct ProgressBar::Display {
  indicators::ProgressBar bar;
  int64_t total = 0, done = 0;
  Unit unit = Unit::kItems;
  Clock::time_point next_draw;
  std::optional<std::string> line_label;  // Set if lines take the place of the bar.
};

void ProgressBar::SetEnabled(bool enabled) { bars_enabled = enabled; }

void ProgressBar::WriteLinesToLogs() { writes_lines = true; }

ProgressBar::ProgressBar(std::string_view label, int64_t total, Unit unit) {
  const bool on_terminal = isatty(STDERR_FILENO);
  if (!bars_enabled || (!on_terminal && !writes_lines)) return;
  namespace option = indicators::option;
  display_.reset(new Display{
      indicators::ProgressBar(option::Stream(std::cerr), option::PrefixText(Printable(label) + " "),
                              option::BarWidth(total > 0 ? 20 : 0), option::ShowElapsedTime(true),
                              option::ShowRemainingTime(total > 0), option::MaxProgress(total + 1)),
      total, 0, unit});
  if (on_terminal) return;
  display_->line_label = Printable(label);
  display_->next_draw = Clock::now() + kBetweenLines;
}

ProgressBar::~ProgressBar() {
  if (display_ && !display_->line_label) std::cerr << "\r\x1B[K";
}

void ProgressBar::Advance(int64_t amount) {
  if (!display_) return;
  auto& [bar, total, done, unit, next_draw, line_label] = *display_;
  done += amount;
  if (Clock::now() < next_draw) return;
  const std::string count =
      CountText(done, unit) + (total > 0 ? " of " + CountText(total, unit) : "");
  next_draw = Clock::now() + (line_label ? kBetweenLines : std::chrono::milliseconds(100));
  if (line_label) {
    std::cerr << *line_label + ": " + count + "\n";
    return;
  }
  bar.set_option(indicators::option::PostfixText(count));
  // It stays under the maximum, at which the library would end the line.
  bar.set_progress(std::min(done, total));
}

}  // namespace libreyolo
