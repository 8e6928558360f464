#include "libreyolo/pipeline/cameras.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/yaml_file.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostCameraFileBytes = 1 << 20;

std::string LineOfNode(const YAML::Node& node) {
  return absl::StrCat("line ", node.Mark().line + 1);
}

// With no `allowed` keys, any is.
absl::Status CheckMap(const YAML::Node& node, std::string_view what,
                      const std::set<std::string>& allowed = {}) {
  if (node.IsNull()) return absl::OkStatus();
  if (!node.IsMap())
    return Invalid(LineOfNode(node), ": ", what,
                   " must be a map, with `name: value` on each line.");
  std::set<std::string> seen;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    if (key.empty())
      return Invalid(LineOfNode(entry.first), ": a name must be text. Put it in quotes.");
    if (!seen.insert(key).second)
      return Invalid(LineOfNode(entry.first), ": '", key, "' is there twice. Remove one.");
    if (!allowed.empty() && !allowed.contains(key))
      return Invalid(LineOfNode(entry.first), ": ", what, " has no key '", key, "'. Use ",
                     absl::StrJoin(allowed, ", "), ".");
  }
  return absl::OkStatus();
}

// Numbers may be listed flat, in pairs, or as one text.
std::string NumbersOfNode(const YAML::Node& node, int depth = 0) {
  if (!node.IsSequence() || depth == 2) return node.IsScalar() ? node.Scalar() : "?";
  std::string numbers;
  for (const YAML::Node& item : node)
    absl::StrAppend(&numbers, NumbersOfNode(item, depth + 1), ",");
  return numbers;
}

absl::StatusOr<std::vector<Region>> RegionsOfNode(const YAML::Node& owner) {
  std::vector<Region> regions;
  for (const std::string kind : {"lines", "zones"}) {
    if (owner.IsNull() || !owner[kind]) continue;
    LY_RETURN_IF_ERROR(CheckMap(owner[kind], kind));
    for (const auto& entry : owner[kind]) {
      LY_ASSIGN_OR_RETURN(
          regions.emplace_back(),
          About(LineOfNode(entry.first),
                ParseRegion(entry.first.Scalar(), NumbersOfNode(entry.second), kind == "lines")));
    }
  }
  return regions;
}

absl::StatusOr<std::string> SourceOfNode(const YAML::Node& camera, const fs::path& folder) {
  if (camera.IsNull() || !camera["source"]) return "";
  const std::string source = camera["source"].Scalar();
  if (source.empty())
    return Invalid(LineOfNode(camera["source"]),
                   ": source must be one path, URL or camera number.");
  const fs::path beside = folder / absl::StrReplaceAll(source, {{"\\", "/"}});
  std::error_code absent;
  return Url(source).scheme.empty() && fs::exists(beside, absent) ? beside.string() : source;
}

absl::StatusOr<Cameras> CamerasOfNode(const YAML::Node& top, const fs::path& folder) {
  LY_RETURN_IF_ERROR(CheckMap(top, "the file", {"cameras", "lines", "zones"}));
  Cameras all;
  LY_ASSIGN_OR_RETURN(all.regions, RegionsOfNode(top));
  if (!top["cameras"]) return all;
  LY_RETURN_IF_ERROR(CheckMap(top["cameras"], "cameras"));
  for (const auto& entry : top["cameras"]) {
    LY_RETURN_IF_ERROR(CheckMap(entry.second, "a camera", {"lines", "source", "zones"}));
    Camera& camera = all.cameras.emplace_back(Camera{entry.first.Scalar()});
    LY_ASSIGN_OR_RETURN(camera.source, SourceOfNode(entry.second, folder));
    LY_ASSIGN_OR_RETURN(camera.regions, RegionsOfNode(entry.second));
  }
  return all;
}

}  // namespace

absl::StatusOr<Region> ParseRegion(const std::string& name, std::string_view numbers,
                                   bool is_line) {
  std::vector<double> values;
  for (const std::string_view word :
       absl::StrSplit(numbers, absl::ByAnyChar("[](), \t\n"), absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &values.emplace_back()))
      return Invalid(name, ": '", word, "' is no number.");
  }
  if (is_line ? values.size() != 4 : values.size() < 6 || values.size() % 2 != 0) {
    return Invalid(
        name, ": it has ", values.size(), " numbers. ",
        is_line ? "A line is x1,y1,x2,y2." : "A zone is x,y for each of three or more corners.");
  }
  Region region = {name};
  for (size_t i = 0; i < values.size(); i += 2) region.points.push_back({values[i], values[i + 1]});
  LY_RETURN_IF_ERROR(Counter::Create({region}).status());
  return region;
}

absl::StatusOr<Cameras> ReadCameras(const fs::path& yaml) {
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(yaml, kMostCameraFileBytes));
  LY_ASSIGN_OR_RETURN(const std::string text, About(yaml.string(), DecodeText(bytes)));
  LY_ASSIGN_OR_RETURN(const YAML::Node top, About(yaml.string(), ParseYaml(text)));
  return About(yaml.string(), CamerasOfNode(top, yaml.parent_path()));
}

}  // namespace libreyolo
