// Finding a dataset's images and label files, which tools do not always name as they should.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/data/formats.h"

namespace libreyolo::data {
namespace {

namespace fs = std::filesystem;

// Empty if no folder has it.
fs::path FindIn(std::span<const fs::path> folders, const fs::path& name) {
  for (const fs::path& folder : folders) {
    for (const fs::path& spelling : {name, fs::path(PercentDecoded(name.native()))}) {
      if (IsFile(folder / spelling)) return folder / spelling;
    }
  }
  return {};
}

fs::path FindByEnd(std::span<const fs::path> folders, std::string_view name) {
  // Label Studio writes a local file as /data/local-files/?d=<path>.
  for (size_t cut = 0; (cut = name.find_first_of("/=")) != name.npos;) {
    name.remove_prefix(cut + 1);
    if (name.starts_with('/')) continue;
    if (fs::path found = FindIn(folders, name); !found.empty()) return found;
  }
  return {};
}

// What an image and its label file have in common, however a tool spelled their names.
std::string LooseStem(const fs::path& file) {
  fs::path stem = file.stem();
  if (HasImageExtension(stem.native())) stem = stem.stem();
  return absl::AsciiStrToLower(PercentDecoded(stem.native()));
}

// The label files of a folder for which `image_folder` has no file of the same stem.
std::multimap<std::string, fs::path> StrayLabels(const fs::path& folder,
                                                 const fs::path& image_folder) {
  std::set<fs::path> stems = {"classes", "labels", "train", "val", "valid", "test"};
  for (const fs::path& file : FilesIn(image_folder)) {
    if (ExtensionOf(file.native()) != ".txt") stems.insert(file.stem());
  }
  std::multimap<std::string, fs::path> strays;
  for (const fs::path& file : FilesIn(folder)) {
    const bool is_label = ExtensionOf(file.native()) == ".txt";
    if (is_label && (file.extension() != ".txt" || !stems.contains(file.stem())))
      strays.emplace(LooseStem(file), file);
  }
  return strays;
}

}  // namespace

bool IsFile(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent) && !fs::is_directory(path, absent);
}

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable), end; entry != end;
       entry.increment(unreadable)) {
    if (!entry->path().filename().native().starts_with('.')) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> LocateListed(std::span<const fs::path> listed,
                                      std::span<const fs::path> folders) {
  std::vector<std::string> paths;
  std::map<fs::path, std::set<fs::path>> names_of;
  std::vector<size_t> guessed;
  for (const fs::path& name : listed) {
    fs::path found = FindIn(folders, name);
    if (found.empty()) {
      found = FindByEnd(folders, name.native());
      guessed.push_back(paths.size());
    }
    names_of[found.lexically_normal()].insert(name);
    paths.push_back(found);
  }
  for (const size_t i : guessed) {
    // Two names that end alike are two images, so neither may take the one file.
    if (paths[i].empty() || names_of[fs::path(paths[i]).lexically_normal()].size() > 1)
      paths[i] = folders[0] / listed[i];
  }
  return paths;
}

std::vector<fs::path> FindLabelFiles(std::span<const std::string> images) {
  std::vector<fs::path> files;
  std::map<fs::path, std::multimap<std::string, fs::path>> strays_by_folder;
  int unlabelled = 0;
  for (const std::string& image : images) {
    fs::path& file = files.emplace_back(LabelFileOf(image));
    if (IsFile(file)) continue;
    const auto [entry, is_new] = strays_by_folder.try_emplace(file.parent_path());
    auto& strays = entry->second;
    if (is_new) strays = StrayLabels(file.parent_path(), fs::absolute(image).parent_path());
    const std::string stem = LooseStem(image);
    file = strays.count(stem) == 1 ? strays.extract(stem).mapped() : fs::path();
    unlabelled += file.empty();
  }
  size_t orphans = 0;
  fs::path example;
  for (const auto& [folder, strays] : strays_by_folder) {
    orphans += strays.size();
    if (!strays.empty()) example = strays.begin()->second;
  }
  if (orphans > 0 && unlabelled > 0) {
    Warn(absl::StrCat(orphans, " label file(s), such as ", example.string(),
                      ", belong to no image, while ", unlabelled,
                      " image(s) have no label file and count as background. Give them the same "
                      "names."));
  }
  return files;
}

}  // namespace libreyolo::data
