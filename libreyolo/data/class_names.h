// Telling which of a model's classes a dataset's class is.
#ifndef LIBREYOLO_DATA_CLASS_NAMES_H_
#define LIBREYOLO_DATA_CLASS_NAMES_H_

#include <span>
#include <string>
#include <vector>

namespace libreyolo {

// For each of `names`, its index in `known`, or -1. Case does not matter, nor do spaces at the
// ends, and a space equals a hyphen or an underscore.
std::vector<int> MatchClassNames(std::span<const std::string> names,
                                 std::span<const std::string> known);

// The first class that `matches` finds under another index, or -1.
int FirstMovedClass(std::span<const int> matches);

}  // namespace libreyolo

#endif  // LIBREYOLO_DATA_CLASS_NAMES_H_
