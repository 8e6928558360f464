#include "libreyolo/base/text.h"

#include <algorithm>
#include <cstdint>
#include <locale>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace libreyolo {
namespace {

// Counts insertions, deletions, replacements and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  for (size_t j = 0; j <= b.size(); ++j) row[j] = j;
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

size_t Utf8PrefixLength(std::string_view text) {
  constexpr size_t kPiece = 1 << 20;  // In characters. The facet's result is an int.
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* const start = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state = {};
  size_t length = 0;
  while (const int more = utf8.length(state, start + length, start + text.size(), kPiece))
    length += more;
  return length;
}

std::string AsUtf8(std::string_view text) {
  std::string valid;
  while (true) {
    const size_t length = Utf8PrefixLength(text);
    valid += text.substr(0, length);
    if (length == text.size()) return valid;
    absl::StrAppendFormat(&valid, "\\x%02x", static_cast<uint8_t>(text[length]));
    text.remove_prefix(length + 1);
  }
}

std::string Printable(std::string_view bytes) {
  const std::string text = AsUtf8(bytes);
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const auto next = static_cast<uint8_t>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {  // U+0080 to U+009F are controls too.
      absl::StrAppendFormat(&shown, "\\x%02x", next);
      ++i;
    } else if (absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&shown, "\\x%02x", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::optional<std::string> ClosestMatch(std::string_view typed,
                                        std::span<const std::string> candidates) {
  const std::string lower = absl::AsciiStrToLower(typed);
  std::optional<std::string> best;
  double best_share = 0.45;  // The edit distance over the longer word's length.
  for (const std::string& candidate : candidates) {
    const double share =
        static_cast<double>(EditDistance(lower, absl::AsciiStrToLower(candidate))) /
        static_cast<double>(std::max({lower.size(), candidate.size(), size_t{1}}));
    if (share < best_share) {
      best_share = share;
      best = candidate;
    }
  }
  return best;
}

}  // namespace libreyolo
