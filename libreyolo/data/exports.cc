// The folders that CVAT, Label Studio and Roboflow export, which have no dataset YAML.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/formats.h"

namespace libreyolo::data {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> SpellingsOf(const std::string& split) {
  if (split == "val") return {"val", "valid", "validation", "Validation"};
  if (split == "train") return {"train", "Train"};
  if (split == "test") return {"test", "Test"};
  return {split};
}

// Empty if there is none.
fs::path FirstFileOf(const std::vector<fs::path>& paths) {
  const auto found = std::ranges::find_if(paths, IsFile);
  return found == paths.end() ? fs::path() : *found;
}

absl::StatusOr<std::vector<std::string>> ReadNameLines(const fs::path& file) {
  LY_ASSIGN_OR_RETURN(const std::string text, ReadText(file, kMaxYamlBytes));
  std::vector<std::string> names;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace()))
    names.emplace_back(absl::StripAsciiWhitespace(line));
  if (std::ssize(names) > kMaxDatasetClasses)
    return Invalid(file.string(), ": it has too many classes; the limit is ", kMaxDatasetClasses,
                   ".");
  return names;
}

absl::StatusOr<ExportedSplit> DescribeYolo(const fs::path& folder, const fs::path& names_file,
                                           const std::string& split) {
  ExportedSplit found = {{.root = folder}};
  LY_ASSIGN_OR_RETURN(found.description.names, ReadNameLines(names_file));
  found.description.class_count = static_cast<int>(found.description.names.size());
  std::vector<fs::path> places;
  for (const std::string& name : SpellingsOf(split))
    places.insert(places.end(), {name + ".txt", "images/" + name});
  const size_t named = places.size();
  std::error_code absent;
  // CVAT puts a task without subsets into "train".
  if (!fs::exists(folder / "images/train", absent))
    places.insert(places.end(), {"train.txt", "images"});
  for (size_t i = 0; i < places.size(); ++i) {
    if (!fs::exists(folder / places[i], absent)) continue;
    found.description.images = {places[i]};
    found.is_named = i < named;
    return found;
  }
  return Invalid(folder.string(), ": it has no images for the split '", split,
                 "'. Choose another, or name them in a data.yaml.");
}

}  // namespace

absl::StatusOr<ExportedSplit> DescribeExport(const fs::path& folder, const std::string& split) {
  const fs::path names_file = FirstFileOf({folder / "classes.txt", folder / "obj.names"});
  if (!names_file.empty()) return DescribeYolo(folder, names_file, split);

  std::vector<fs::path> named;
  for (const std::string& name : SpellingsOf(split)) {
    named.insert(named.end(), {folder / name / "_annotations.coco.json",
                               folder / "annotations" / ("instances_" + name + ".json"),
                               folder / "annotations" / ("instances_" + name + "2017.json"),
                               folder / "annotations" / (name + ".json")});
  }
  if (const fs::path file = FirstFileOf(named); !file.empty())
    return ExportedSplit{{.root = folder, .annotations = file}, true};
  const fs::path whole = FirstFileOf({folder / "result.json", folder / "_annotations.coco.json",
                                      folder / "annotations/instances_default.json",
                                      folder / "annotations/person_keypoints_default.json"});
  if (!whole.empty()) return ExportedSplit{{.root = folder, .annotations = whole}};
  return absl::NotFoundError(absl::StrCat(
      folder.string(), ": the folder has no data.yaml, and no COCO or YOLO export of the split '",
      split, "'. Give the path of a dataset YAML or a COCO JSON file."));
}

}  // namespace libreyolo::data
