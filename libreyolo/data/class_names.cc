#include "libreyolo/data/class_names.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace libreyolo {

std::vector<int> MatchClassNames(std::span<const std::string> names,
                                 std::span<const std::string> known) {
  const auto loose = [](const std::string& name) {
    return absl::StrJoin(
        absl::StrSplit(absl::AsciiStrToLower(name), absl::ByAnyChar(" \t_-"), absl::SkipEmpty()),
        " ");
  };
  std::map<std::string_view, int> by_name;
  std::map<std::string, int> by_loose_name;
  for (int id = 0; id < std::ssize(known); ++id) {
    by_name.emplace(known[id], id);
    by_loose_name.emplace(loose(known[id]), id);
  }
  std::vector<int> ids;
  for (const std::string& name : names) {
    const int own = static_cast<int>(ids.size());
    if (own < std::ssize(known) && known[own] == name) {
      ids.push_back(own);  // Even if an earlier class has the same name.
    } else if (by_name.contains(name)) {
      ids.push_back(by_name[name]);
    } else {
      const auto found = by_loose_name.find(loose(name));
      ids.push_back(found == by_loose_name.end() ? -1 : found->second);
    }
  }
  return ids;
}

int FirstMovedClass(std::span<const int> matches) {
  for (int id = 0; id < std::ssize(matches); ++id) {
    if (matches[id] >= 0 && matches[id] != id) return id;
  }
  return -1;
}

}  // namespace libreyolo
