#include "libreyolo/weights/snapshots.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/weights/download.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace libreyolo {

namespace {

namespace fs = std::filesystem;

constexpr char kOvDeimNotice[] =
    "OV-DEIM's weights are for non-commercial use only, under CC BY-NC 4.0, and its text tower for "
    "research, under Apple's licence.";

constexpr SnapshotModel kModels[] = {
    {"owlv2", "b16", "detect", 960, "LibreOWLv2", "owl-?v2(-base|-b16)?"},
    {"owlv2", "l14", "detect", 1008, "LibreOWLv2", "owl-?v2-(large|l14)"},
    {"grounding_dino", "t", "detect", 800, "LibreGroundingDINO", "grounding-?dino(-tiny|-t)?"},
    {"grounding_dino", "b", "detect", 800, "LibreGroundingDINO", "grounding-?dino-(base|b)"},
    {"ov_deim", "s", "detect", 640, "LibreOVDEIM", "ov-?deim(-s)?", kOvDeimNotice},
    {"ov_deim", "m", "detect", 640, "LibreOVDEIM", "ov-?deim-m", kOvDeimNotice},
    {"ov_deim", "l", "detect", 640, "LibreOVDEIM", "ov-?deim-l", kOvDeimNotice},
    {"mobilesam", "tiny", "segment", 1024, "LibreMobileSAM",
     R"((libre)?mobile-?sam(-tiny|-t|\.pt)?)"},
};

bool Exists(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

WeightsLocation LocateModus(const fs::path& folder) {
  HubFile file = {"EPFL-VILAB/MODUS", "8428a81602c19141e422b1e1795dddcb5d2bc14b"};
  const fs::path home = folder / "LibreMODUS14b-a7b";
  WeightsLocation location = {
      home,
      {},
      "modus",
      home,
      {".libreyolo-modus-snapshot.json",
       nlohmann::json({{"repo", file.repository}, {"revision", file.revision}}).dump()}};
  for (const char* name : {"llm_config.json", "vit_config.json", "tokenizer_config.json",
                           "vocab.json", "merges.txt", "ae.safetensors", "model.safetensors"}) {
    file.file = name;
    if (!Exists(home / name)) location.downloads.push_back({home / name, {file.Url()}});
  }
  if (!location.downloads.empty())
    location.downloads[0].second.notice = absl::StrCat(
        "LibreMODUS comes from its authors, who ask for research use only. Accept their terms at "
        "https://huggingface.co/",
        file.repository, ", and set HF_TOKEN.");
  return location;
}

absl::StatusOr<WeightsLocation> Locate(const SnapshotModel& model, const fs::path& folder) {
  const std::string name = absl::StrCat(model.prefix, model.size);
  for (const fs::path& path : {folder / name, fs::path(name)}) {
    if (Exists(path)) return WeightsLocation{path};
  }
  HubFile file = {absl::StrCat("LibreYOLO/", model.family == "mobilesam" ? model.prefix : name)};
  LY_ASSIGN_OR_RETURN(const std::vector<std::string> listed,
                      ListRepository(file, DownloadOptionsFromEnvironment()));
  std::vector<std::string> wanted = Companions(listed);
  std::ranges::copy_if(listed, std::back_inserter(wanted), [](const std::string& one) {
    return RE2::FullMatch(one, R"([^/]+\.(safetensors|pt))");
  });
  if (wanted.size() == Companions(listed).size())
    return absl::UnavailableError(
        absl::StrCat(file.repository, " has no weights. Give the path of a folder that has them."));
  WeightsLocation location = {
      folder / name,
      {},
      model.family,
      folder / name,
      {".libreyolo_snapshot_complete", nlohmann::json({{"repo", file.repository}}).dump()}};
  for (const std::string& one : wanted) {
    file.file = one;
    location.downloads.push_back({location.path / one, {file.Url()}});
  }
  location.downloads[0].second.notice = model.notice;
  return location;
}

}  // namespace

std::span<const SnapshotModel> SnapshotModels() { return kModels; }

std::optional<absl::StatusOr<WeightsLocation>> LocateSnapshot(std::string_view name,
                                                              const fs::path& folder) {
  const std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}});
  if (RE2::FullMatch(plain, "(libre)?modus(-?14b-a7b)?|14b-a7b")) return LocateModus(folder);
  for (const SnapshotModel& model : kModels) {
    if (RE2::FullMatch(plain, model.other_names) ||
        absl::EqualsIgnoreCase(name, absl::StrCat(model.prefix, model.size)))
      return Locate(model, folder);
  }
  return std::nullopt;
}

std::vector<std::string> Companions(const std::vector<std::string>& files) {
  // The plain vocabularies are far smaller than a tokenizer.json, which holds the same.
  const bool plain = std::ranges::any_of(files, [](const std::string& file) {
    return file == "vocab.txt" || file == "merges.txt" || file == "tokenizer.model";
  });
  std::vector<std::string> kept;
  std::ranges::copy_if(files, std::back_inserter(kept), [&](const std::string& file) {
    return RE2::FullMatch(file,
                          R"([^/]+\.json|(vocab|merges)\.txt|tokenizer\.model|LICENSE[^/]*)") &&
           !(plain && file == "tokenizer.json");
  });
  return kept;
}

absl::Status FetchSnapshot(const WeightsLocation& location) {
  const fs::path &home = location.snapshot, lock_file = home.string() + ".lock";
  std::error_code failed;
  fs::create_directories(home.parent_path(), failed);
  const int lock = open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  const absl::Cleanup unlock = [&] { close(lock); };
  if (lock < 0 || flock(lock, LOCK_EX) != 0)
    return absl::UnavailableError(FileError(lock_file, "lock it").message());
  const fs::path target = Exists(home) ? home : fs::path(home.string() + ".partial");
  const DownloadOptions options = DownloadOptionsFromEnvironment();
  for (const auto& [path, remote] : location.downloads)
    LY_RETURN_IF_ERROR(Download(remote, target / path.lexically_relative(home), options));
  if (!location.marker.first.empty())
    LY_RETURN_IF_ERROR(WriteFile(target / location.marker.first, location.marker.second + "\n"));
  if (rename(target.c_str(), home.c_str()) != 0) return FileError(home, "create it");
  fs::remove(lock_file, failed);
  return absl::OkStatus();
}

}  // namespace libreyolo
