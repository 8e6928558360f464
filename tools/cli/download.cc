#include <filesystem>
#include <string>
#include <vector>

#include "libreyolo/base/status.h"
#include "libreyolo/models/families.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/hub.h"
#include "libreyolo/weights/lookup.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

// A model that reads text looks for its vocabulary beside its weights first.
absl::Status FetchVocabulary(const WeightsLocation& location) {
  const std::optional<WeightName> name = ParseWeightName(location.path.filename().string());
  const auto family = std::ranges::find(
      models::Families(), name ? name->family->name : location.family, &models::Family::name);
  if (family == models::Families().end()) return absl::OkStatus();
  const models::Family::Size& size = family->sizes[0];
  const absl::StatusOr<models::Definition> definition =
      family->define({.size = std::string(size.name), .task = size.task});
  if (!definition.ok() || !definition->text || definition->text->elsewhere.empty())
    return absl::OkStatus();
  std::error_code absent;
  const std::filesystem::path folder =
      is_directory(location.path, absent) ? location.path : location.path.parent_path();
  for (const std::string_view file : definition->text->files) {
    if (exists(folder / file, absent)) return absl::OkStatus();
  }
  LY_ASSIGN_OR_RETURN(const HubFile file, ParseHubReference(definition->text->elsewhere));
  return Download({file.Url()}, folder / file.file, DownloadOptionsFromEnvironment());
}

absl::Status RunDownload(const Arguments& arguments, Console& console) {
  const std::vector<std::string>& names = arguments.operands();
  if (names.empty()) {
    return Fail(kConfigRequiredKey, "No model is named.",
                "Try `libreyolo download yolox-s`; `libreyolo models` lists the names.");
  }
  // A mistyped name should fail before the transfers, not after them.
  std::vector<WeightsLocation> locations;
  for (const std::string& name : names) {
    absl::StatusOr<WeightsLocation> location = LocateWeights(name, arguments.Text("dir"));
    const ErrorCode code =
        absl::IsUnavailable(location.status()) ? kDownloadFailed : kModelNotFound;
    LY_ASSIGN_OR_RETURN(locations.emplace_back(), WithCode(code, std::move(location)));
  }
  console.BeginList({}, "files");
  for (size_t i = 0; i < names.size(); ++i) {
    LY_RETURN_IF_ERROR(WithCode(kDownloadFailed, FetchWeights(locations[i])));
    LY_RETURN_IF_ERROR(WithCode(kDownloadFailed, FetchVocabulary(locations[i])));
    console.Say(locations[i].path.string());
    console.AddToList({{"name", names[i]}, {"path", locations[i].path.string()}});
  }
  return absl::OkStatus();
}

}  // namespace

Command DownloadCommand() {
  return {.name = "download",
          .summary = "Fetch weights, for work without a network, and print their paths.",
          .example = "yolox-s LibreYOLO9t.pt hf://owner/repo/best.pt",
          .operands = "NAME...",
          .options = {{"dir", Type::kText, "weights", "The folder to fill."}},
          .run = RunDownload};
}

}  // namespace libreyolo::cli
