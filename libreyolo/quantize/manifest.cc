#include "libreyolo/quantize/manifest.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"

namespace libreyolo::quantize {
namespace {

absl::StatusOr<std::vector<std::string>> Texts(const PyValue& manifest, std::string_view key,
                                               std::vector<std::string> otherwise) {
  if (manifest[key].is_none()) return otherwise;
  const auto* list = manifest[key].As<PySequence>();
  if (!list || !std::ranges::all_of(list->items, &PyValue::As<std::string>))
    return absl::InvalidArgumentError(absl::StrCat(key, " must be a list of names."));
  std::vector<std::string> texts;
  for (const PyValue& item : list->items) texts.push_back(item.Str());
  return texts;
}

}  // namespace

absl::StatusOr<const quant::Recipe*> RecipeNamed(std::string_view name) {
  if (const quant::Recipe* recipe = quant::FindRecipe(name)) return recipe;
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no recipe '", name, "'. Use one of ",
      absl::StrJoin(quant::Recipes(), ", ",
                    [](std::string* text, const quant::Recipe& recipe) { *text += recipe.name; }),
      "."));
}

absl::StatusOr<Manifest> ParseManifest(const PyValue& value, const quant::Policy& policy) {
  Manifest manifest;
  LY_ASSIGN_OR_RETURN(manifest.recipe, RecipeNamed(value["recipe"].Str()));
  LY_ASSIGN_OR_RETURN(manifest.keep, Texts(value, "keep_high_precision", policy.default_keep));
  LY_ASSIGN_OR_RETURN(manifest.tensorwise, Texts(value, "fp8_tensorwise_weights", {}));
  const PyValue& state = value["state"];
  manifest.finalized = state.Str() == "finalized";
  if (!state.is_none() && !manifest.finalized && state.Str() != "prepared") {
    return absl::InvalidArgumentError(
        absl::StrCat("state is ", state.Repr(), ", not prepared or finalized."));
  }
  return manifest;
}

bool IsKept(const std::string& name, const Manifest& manifest, const quant::Policy& policy) {
  const std::string full_name = policy.module_prefix + name;
  const auto in_name = [&](std::string_view part) {
    return !part.empty() && full_name.find(part) != full_name.npos;
  };
  return in_name("dfl") || std::ranges::any_of(manifest.keep, in_name) ||
         std::ranges::any_of(policy.always_keep, in_name);
}

absl::StatusOr<std::vector<Module>> Select(const graph::Declarations& declarations,
                                           const Manifest& manifest, const quant::Policy& policy) {
  std::map<std::string_view, const graph::Parameter*> parameters;
  for (const graph::Parameter& parameter : declarations.parameters)
    parameters[parameter.name] = &parameter;
  const quant::Recipe& recipe = *manifest.recipe;
  std::vector<Module> modules;
  std::vector<std::string> unmatched = manifest.tensorwise;
  for (const auto& [name, kind] : declarations.modules) {
    const std::string full_name = policy.module_prefix + name;
    const auto weight = parameters.find(name + ".weight");
    if (recipe.cast || weight == parameters.end() ||
        !(kind == "Linear" || (kind == "Conv2d" && recipe.convolutions)))
      continue;
    if (IsKept(name, manifest, policy)) continue;
    modules.push_back(
        {name, *weight->second,
         recipe.name == "fp8" && kind == "Linear" && std::erase(unmatched, full_name) > 0});
  }
  if (!unmatched.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("fp8_tensorwise_weights names '", unmatched[0],
                                                   "', which is not a linear layer in fp8."));
  }
  if (modules.empty() && !recipe.cast) {
    return absl::InvalidArgumentError(
        absl::StrCat("no module is selected: ", recipe.name, " applies to ",
                     recipe.convolutions ? "convolutions and " : "",
                     "linear layers, and this model has none outside keep_high_precision. Shorten "
                     "that, or choose another recipe."));
  }
  return modules;
}

}  // namespace libreyolo::quantize
