#include "libreyolo/train/groups.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"

namespace libreyolo::train {
namespace {

using Names = std::vector<std::string>;

// Appends `names`, which agree in their first `depth` characters, a module's own before its
// children's. Children keep the order of their declaration unless the recipe has one for them.
void AppendInOrder(const Names& names, size_t depth, const Recipe& recipe, Names& ordered) {
  std::vector<std::pair<std::string, Names>> children;
  for (const std::string& name : names) {
    const size_t dot = name.find('.', depth);
    const std::string child = name.substr(depth, dot - depth);
    const auto known = std::ranges::find(children, child, &decltype(children)::value_type::first);
    (known == children.end() ? children.emplace_back(child, Names()) : *known)
        .second.push_back(name);
  }
  for (const auto& order : recipe.sibling_orders) {
    const auto rank = [&](const auto& child) { return std::ranges::find(order, child.first); };
    if (std::ranges::find(children, order.end(), rank) != children.end()) continue;
    std::ranges::sort(children, {}, rank);
    break;
  }
  const auto is_parameter = [&](const auto& child) {
    return child.second[0].size() == depth + child.first.size();
  };
  std::ranges::stable_partition(children, is_parameter);
  for (const auto& child : children) {
    if (is_parameter(child)) {
      ordered.push_back(child.second[0]);
    } else {
      AppendInOrder(child.second, depth + child.first.size() + 1, recipe, ordered);
    }
  }
}

absl::StatusOr<std::set<std::string>> Frozen(const Names& names, Names blocks, Names items) {
  if (blocks.empty()) {
    for (const std::string& name : names) blocks.push_back(name.substr(0, name.find('.')));
    blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  }
  const std::string hint = absl::StrCat("The blocks are ", absl::StrJoin(blocks, ", "), ".");
  if (size_t count = 0; items.size() == 1 && absl::SimpleAtoi(items[0], &count)) {
    if (count > blocks.size()) return Invalid("freeze is ", count, ", which is too many. ", hint);
    items.assign(blocks.begin(), blocks.begin() + static_cast<int>(count));
  }
  std::set<std::string> frozen;
  for (std::string& item : items) {
    if (size_t index = 0; absl::SimpleAtoi(item, &index) && index < blocks.size())
      item = blocks[index];
    bool any = false;
    for (const std::string& name : names) {
      if (fnmatch(item.c_str(), name.c_str(), 0) != 0 &&
          fnmatch((item + ".*").c_str(), name.c_str(), 0) != 0)
        continue;
      frozen.insert(name);
      any = true;
    }
    if (!any) return Invalid("freeze has '", item, "', which names no module. ", hint);
  }
  return frozen;
}

}  // namespace

absl::StatusOr<Groups> GroupParameters(const graph::Declarations& declarations,
                                       const Recipe& recipe, const TrainSettings& settings) {
  Names declared, names;
  std::map<std::string, models::Treatment> treatments;
  for (const graph::Parameter& parameter : declarations.parameters) {
    if (parameter.role != graph::Parameter::Role::kTrained) continue;
    declared.push_back(parameter.name);
    treatments[parameter.name] = recipe.treat(parameter, settings);
  }
  AppendInOrder(declared, 0, recipe, names);
  Groups groups;
  LY_ASSIGN_OR_RETURN(groups.frozen, Frozen(names, recipe.blocks, settings.freeze));
  std::erase_if(names, [&](const std::string& name) { return groups.frozen.contains(name); });
  std::ranges::stable_sort(names, {},
                           [&](const std::string& name) { return treatments[name].group; });
  for (int last = -1; const std::string& name : names) {
    const auto [group, decays, lr_factor] = treatments[name];
    if (std::exchange(last, group) != group || recipe.group_for_each)
      groups.trained.push_back({{}, decays ? settings.weight_decay : 0, lr_factor});
    groups.trained.back().names.push_back(name);
  }
  if (groups.trained.empty()) return Invalid("freeze leaves nothing to train.");
  return groups;
}

}  // namespace libreyolo::train
