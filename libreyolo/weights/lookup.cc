#include "libreyolo/weights/lookup.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/hub.h"
#include "libreyolo/weights/snapshots.h"
#include "libreyolo/weights/sources.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

constexpr char kConfig[] = "config.json";

// What cannot be examined counts as present, so that opening it reports why.
bool IsPresent(const fs::path& path) {
  std::error_code unused;
  return fs::status(path, unused).type() != fs::file_type::not_found;
}

std::optional<fs::path> FindPresent(std::string_view name, const fs::path& folder) {
  for (const fs::path& path : {folder / name, fs::path(name)}) {
    std::error_code unused;
    if (fs::is_regular_file(path, unused)) return path;
  }
  return std::nullopt;
}

WeightsLocation OneDownload(const fs::path& path, RemoteFile remote, std::string_view family = {}) {
  return {path, {{path, std::move(remote)}}, family};
}

// The .pt files, or else the safetensors files.
std::vector<std::string> Checkpoints(std::vector<std::string> files) {
  const auto with = [&](std::string_view extension) {
    std::vector<std::string> kept = files;
    std::erase_if(
        kept, [&](const std::string& file) { return !absl::EndsWithIgnoreCase(file, extension); });
    return kept;
  };
  return with(".pt").empty() ? with(".safetensors") : with(".pt");
}

std::vector<std::string> FilesUnder(const fs::path& folder) {
  std::vector<std::string> files;
  std::error_code absent;
  for (fs::recursive_directory_iterator entry(folder, absent), end; entry != end;
       entry.increment(absent)) {
    files.push_back(entry->path().lexically_relative(folder));
  }
  // Loading an upstream checkpoint leaves a converted copy beside it, which the Hub does not have.
  std::erase_if(files, [&](const std::string& file) {
    std::string stem;
    return RE2::FullMatch(file, R"((.*)-(?:converted|Libre[^/]*)\.pt)", &stem) &&
           std::ranges::any_of(std::array{".pt", ".pth", ".safetensors"}, [&](const char* ending) {
             return IsPresent(folder / (stem + ending));
           });
  });
  return files;
}

absl::StatusOr<WeightsLocation> LocateOnHub(std::string_view reference, const fs::path& folder) {
  LY_ASSIGN_OR_RETURN(HubFile wanted, ParseHubReference(reference));
  const fs::path home = folder / "hf" / absl::StrCat(wanted.repository, "@", wanted.revision);
  const bool may_change = !RE2::FullMatch(wanted.revision, "[[:xdigit:]]{40}");
  if (!wanted.file.empty())
    return OneDownload(home / wanted.file, {.url = wanted.Url(), .may_change = may_change});
  std::vector<std::string> files = FilesUnder(home), choices = Checkpoints(files);
  const auto lacks_config = [&] {
    return choices[0].ends_with(".safetensors") && std::ranges::count(files, kConfig) == 0;
  };
  if (choices.empty() || lacks_config()) {
    const auto listed = ListRepository(wanted, DownloadOptionsFromEnvironment());
    if (choices.empty() && !listed.ok()) return listed.status();
    choices = Checkpoints(files = listed.value_or(files));
  }
  const bool sharded = std::ranges::count(files, "model.safetensors.index.json") > 0 &&
                       !choices.empty() && choices[0].ends_with(".safetensors");
  if (choices.size() != 1 && !sharded) {
    return absl::NotFoundError(absl::StrCat(
        reference, " has ", choices.size(), " checkpoints [", absl::StrJoin(choices, ", "),
        "]. Add the name of a file: hf://", wanted.repository, "/FILE."));
  }
  WeightsLocation location = {sharded ? home : home / choices[0]};
  if (choices[0].ends_with(".safetensors") && !lacks_config()) {
    const std::vector<std::string> companions = Companions(files);
    choices.insert(choices.begin(), companions.begin(), companions.end());
    location.snapshot = home;
  }
  for (const std::string& file : choices) {
    wanted.file = file;
    location.downloads.push_back({home / file, {.url = wanted.Url(), .may_change = may_change}});
  }
  return location;
}

// Without the Hub, the files that are here are used as they are.
void RefreshChangedFiles(const WeightsLocation& location, DownloadOptions options) {
  options.replace = true;
  for (const auto& [path, remote] : location.downloads) {
    if (options.offline || !remote.may_change || !IsPresent(path)) continue;
    const absl::StatusOr<bool> changed = HasChanged(remote, path, options);
    if (!changed.ok()) return;
    if (!*changed) continue;
    Warn(absl::StrCat(remote.url, " has changed, so it is downloaded again."));
    if (const absl::Status status = Download(remote, path, options); !status.ok())
      return Warn(absl::StrCat("Using the earlier ", path.string(), ": ", status.message()));
  }
}

absl::Status UnknownName(std::string_view typed, const fs::path& folder) {
  if (RE2::PartialMatch(typed, "(?i)^yolo_?v?(?:5|8|10|11|12|26)[nsmlx]")) {
    return absl::NotFoundError(absl::StrCat("'", typed,
                                            "' is no file here, and it names another trainer's "
                                            "model. Export that model to ONNX with its "
                                            "own trainer, and give the .onnx file."));
  }
  std::vector<std::string> known;
  for (const PublishedFamily& family : Catalog()) {
    for (const WeightName& name : family.Names()) {
      known.push_back(absl::StartsWithIgnoreCase(typed, "libre") ? name.Stem() + ".pt"
                                                                 : name.Alias());
    }
  }
  for (const SnapshotModel& model : SnapshotModels())
    known.push_back(absl::StrCat(model.family, "-", model.size));
  const std::optional<std::string> nearest = ClosestMatch(typed.substr(0, 100), known);
  return absl::NotFoundError(absl::StrCat("'", typed, "' is no file in ", folder.string(),
                                          "/ or the working directory, and no name of a model. ",
                                          nearest ? absl::StrCat("Did you mean '", *nearest, "'?")
                                                  : "`libreyolo models` lists the names."));
}

}  // namespace

absl::StatusOr<WeightsLocation> LocateWeights(std::string_view reference, const fs::path& folder) {
  if (reference.starts_with("hf://")) return LocateOnHub(reference, folder);
  if (absl::StrContains(reference, '/')) {
    if (IsPresent(reference)) return WeightsLocation{reference};
    return absl::NotFoundError(
        absl::StrCat(reference,
                     ": there is no such file. A path with a folder is never downloaded; for that, "
                     "give a bare name or hf://owner/repo/file."));
  }
  if (const auto path = FindPresent(reference, folder)) return WeightsLocation{*path};

  std::string file_name(reference);
  std::optional<WeightName> name = ParseAlias(reference);
  if (name) {
    file_name = name->Stem() + ".pt";
  } else if ((name = ParseWeightName(reference)) &&
             absl::EqualsIgnoreCase(reference, name->Stem() + ".pt")) {
    file_name = name->Stem() + ".pt";  // One copy serves every spelling.
  }
  if (name) {
    if (const auto path = FindPresent(file_name, folder)) return WeightsLocation{*path};
    LY_ASSIGN_OR_RETURN(RemoteFile remote, SourceOf(*name));
    return OneDownload(folder / file_name, std::move(remote), name->family->name);
  }
  if (const std::optional<RemoteFile> remote = SourceOfUpstreamName(reference)) {
    return OneDownload(folder / reference, *remote, "rfdetr");
  }
  if (IsPresent(reference)) return WeightsLocation{reference};  // A folder.
  if (auto snapshot = LocateSnapshot(reference, folder)) return *std::move(snapshot);
  if (std::error_code absent; !reference.empty() && fs::is_directory(folder / reference, absent))
    return WeightsLocation{folder / reference};
  return UnknownName(reference, folder);
}

absl::Status FetchWeights(const WeightsLocation& location) {
  if (location.downloads.empty()) return absl::OkStatus();
  const DownloadOptions options = DownloadOptionsFromEnvironment();
  RefreshChangedFiles(location, options);
  const auto exists = [](const auto& download) {
    return access(download.first.c_str(), F_OK) == 0;
  };
  if (std::ranges::all_of(location.downloads, exists)) return absl::OkStatus();
  if (!location.snapshot.empty()) return FetchSnapshot(location);
  for (const auto& [path, remote] : location.downloads)
    LY_RETURN_IF_ERROR(Download(remote, path, options));
  return absl::OkStatus();
}

}  // namespace libreyolo
