#include "libreyolo/train/recipe.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/families.h"

namespace libreyolo::train {

absl::StatusOr<Recipe> FindRecipe(std::string_view family, std::string_view size, TaskId task) {
  LY_ASSIGN_OR_RETURN(const models::Family* found, models::FindFamily(family, size));
  LY_RETURN_IF_ERROR(models::CheckTask(*found, size, NameOf(task)));
  const auto trains = [&](const models::Family& one) {
    return one.recipe && std::ranges::count(one.untrained_tasks, task) == 0 &&
           std::ranges::count(one.sizes, task, &models::Family::Size::task) > 0;
  };
  if (trains(*found)) return found->recipe(size, task);
  std::vector<std::string_view> names;
  for (const models::Family& other : models::Families()) {
    if (trains(other)) names.push_back(other.name);
  }
  return absl::UnimplementedError(absl::StrCat(
      "the family ", family, " cannot be trained yet for the task ", NameOf(task), ". ",
      names.empty() ? "No family can."
                    : absl::StrCat("These can: ", absl::StrJoin(names, ", "), ".")));
}

}  // namespace libreyolo::train
