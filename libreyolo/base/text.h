// Showing users' text, and guessing what they meant to type.
#ifndef LIBREYOLO_BASE_TEXT_H_
#define LIBREYOLO_BASE_TEXT_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace libreyolo {

// The length of the longest start of `text` that is UTF-8.
size_t Utf8PrefixLength(std::string_view text);

// Returns `text` with each byte that is not UTF-8 written as \xNN. File names may hold such bytes.
std::string AsUtf8(std::string_view text);

// The same, with control characters written so too, so that a terminal cannot obey them.
std::string Printable(std::string_view bytes);

// Returns the candidate nearest to `typed`, if one is near enough to be what was meant.
std::optional<std::string> ClosestMatch(std::string_view typed,
                                        std::span<const std::string> candidates);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_TEXT_H_
