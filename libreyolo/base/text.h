// Showing users' text, and guessing what they meant to type.
#ifndef LIBREYOLO_BASE_TEXT_H_
#define LIBREYOLO_BASE_TEXT_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace libreyolo {

// Returns `text` with its control characters written as \xNN, so that a terminal cannot obey them.
std::string Printable(std::string_view text);

// Returns the candidate nearest to `typed`, if one is near enough to be what was meant.
std::optional<std::string> ClosestMatch(std::string_view typed,
                                        std::span<const std::string> candidates);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_TEXT_H_
