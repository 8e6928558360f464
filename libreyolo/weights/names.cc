// Parsing and spelling the names of catalog.h.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/weights/catalog.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

std::vector<std::string_view> Words(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

std::string Dashed(std::string_view word) { return word.empty() ? "" : absl::StrCat("-", word); }

ImageSize ParseInputSize(std::string_view text) {
  const std::vector<std::string> sides = absl::StrSplit(text, 'x');
  return {std::stoi(sides.front()), std::stoi(sides.back())};
}

}  // namespace

std::string_view PublishedFamily::DefaultTask() const { return Words(sizes[0].tasks)[0]; }

std::vector<WeightName> PublishedFamily::Names() const {
  std::vector<WeightName> names;
  for (const Sizes& row : sizes) {
    for (const std::string_view task : Words(row.tasks)) {
      for (const std::string_view group : absl::StrSplit(row.sizes, ',')) {
        const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(group, ':');
        for (const std::string_view size : Words(parts.first)) {
          names.push_back({this, size, task, "", ParseInputSize(parts.second)});
        }
      }
    }
  }
  return names;
}

std::string WeightName::Stem() const {
  const bool has_suffix = family->default_task_has_suffix || task != family->DefaultTask();
  return absl::StrCat(family->prefix, size, has_suffix ? Dashed(FindTask(task)->suffix) : "",
                      Dashed(variant));
}

std::string WeightName::Alias() const {
  return absl::StrCat(family->name, "-", size, Dashed(FindTask(task)->suffix));
}

std::optional<WeightName> ParseWeightName(std::string_view file_name) {
  for (const PublishedFamily& family : Catalog()) {
    if (!absl::StrContainsIgnoreCase(file_name, family.prefix)) continue;
    std::vector<std::string_view> variants = Words(family.variants);
    variants.emplace_back();
    for (WeightName name : family.Names()) {
      for (const std::string_view variant : variants) {
        name.variant = variant;
        if (RE2::PartialMatch(file_name, absl::StrCat("(?i)", name.Stem(), R"(\.pt$)")))
          return name;
      }
    }
  }
  return std::nullopt;
}

std::optional<WeightName> ParseAlias(std::string_view alias) {
  for (const PublishedFamily& family : Catalog()) {
    if (!absl::StartsWithIgnoreCase(alias, family.name)) continue;
    // The default task comes first, so it takes the alias without a suffix.
    for (const WeightName& name : family.Names()) {
      const bool is_short_form =
          name.task == family.DefaultTask() &&
          absl::EqualsIgnoreCase(alias, absl::StrCat(family.name, "-", name.size));
      if (is_short_form || absl::EqualsIgnoreCase(alias, name.Alias())) return name;
    }
  }
  return std::nullopt;
}

std::optional<WeightName> FindWeightName(std::string_view family, std::string_view size,
                                         std::string_view task) {
  const auto row = std::ranges::find(Catalog(), family, &PublishedFamily::name);
  if (row == Catalog().end()) return std::nullopt;
  for (const WeightName& name : row->Names()) {
    if (name.size == size && name.task == task) return name;
  }
  return std::nullopt;
}

}  // namespace libreyolo
