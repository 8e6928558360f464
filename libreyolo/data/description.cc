// Reading a dataset YAML.
#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "libreyolo/base/io/yaml_file.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/formats.h"

namespace libreyolo::data {
namespace {

namespace fs = std::filesystem;

fs::path Variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path WithHome(const fs::path& path) {
  return !path.empty() && *path.begin() == "~" ? Variable("HOME") / path.lexically_relative("~")
                                               : path;
}

fs::path RootOf(const fs::path& stated, const fs::path& yaml_folder) {
  if (stated.empty() || stated.lexically_normal() == ".") return yaml_folder;
  const fs::path chosen = Variable("LIBREYOLO_DATASETS_DIR");
  const fs::path under_root = WithHome(chosen.empty() ? "~/datasets" : chosen) / stated;
  std::error_code absent;
  const bool beside = !fs::exists(under_root, absent) && fs::exists(yaml_folder / stated, absent);
  return (beside ? yaml_folder / stated : under_root).lexically_normal();
}

bool Given(const YAML::Node& node) { return node && !node.IsNull(); }

absl::StatusOr<std::string> TextOf(const YAML::Node& node, std::string_view what) {
  if (!Given(node)) return "";
  if (!node.IsScalar())
    return Invalid("line ", node.Mark().line + 1, ": ", what, " must be text. Put it in quotes.");
  return node.Scalar();
}

absl::StatusOr<int> CountOf(const YAML::Node& node, std::string_view what) {
  double value = 0;
  if (!node.IsScalar() || !absl::SimpleAtod(node.Scalar(), &value) ||
      !(value >= 0 && value <= kMaxDatasetClasses) || value != static_cast<int>(value)) {
    return Invalid("line ", node.Mark().line + 1, ": ", what, " must be a whole number from 0 to ",
                   kMaxDatasetClasses, ".");
  }
  return static_cast<int>(value);
}

absl::StatusOr<std::vector<std::string>> NamesOf(const YAML::Node& node) {
  std::vector<std::string> names;
  if (!Given(node)) return names;
  if (node.IsScalar())
    return Invalid("names must be a list, such as [cat, dog], or a map from 0, 1, ...");
  std::map<int, std::string> by_id;
  for (const auto& entry : node) {
    LY_ASSIGN_OR_RETURN(const int id, node.IsMap() ? CountOf(entry.first, "a key of names")
                                                   : static_cast<int>(by_id.size()));
    const YAML::Node& name = node.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry);
    if (name.IsNull())
      return Invalid("class ", id, " has no name. If it is 'null', put it in quotes.");
    if (id >= kMaxDatasetClasses)
      return Invalid("names has too many classes; the limit is ", kMaxDatasetClasses, ".");
    if (by_id.contains(id)) return Invalid("names has the id ", id, " twice.");
    LY_ASSIGN_OR_RETURN(by_id[id], TextOf(name, "a class name"));
  }
  for (auto& [id, name] : by_id) {
    while (std::ssize(names) < id) names.push_back(absl::StrCat("class_", names.size()));
    names.push_back(std::move(name));
  }
  return names;
}

absl::StatusOr<Description> Describe(const YAML::Node& top, const fs::path& folder,
                                     const std::string& split, TaskId task) {
  if (!top.IsMap())
    return Invalid("it is not a dataset YAML, which has keys such as 'val:' and 'names:'.");
  std::set<std::string> keys;
  for (const auto& entry : top) {
    if (!keys.insert(entry.first.Scalar()).second)
      return Invalid("the key '", entry.first.Scalar(), "' is there twice. Remove one.");
  }
  Description description;
  LY_ASSIGN_OR_RETURN(description.names, NamesOf(top["names"]));
  description.class_count = static_cast<int>(description.names.size());
  if (Given(top["nc"])) {
    LY_ASSIGN_OR_RETURN(description.class_count, CountOf(top["nc"], "nc"));
    if (!description.names.empty() && description.class_count != std::ssize(description.names)) {
      return Invalid("nc is ", description.class_count, ", but names has ",
                     description.names.size(), " classes, counted from 0.");
    }
  }
  LY_ASSIGN_OR_RETURN(const std::string root, TextOf(top["path"], "path"));
  description.root = RootOf(WithHome(PathOf(root)), folder);
  LY_ASSIGN_OR_RETURN(description.download, TextOf(top["download"], "download"));

  for (const auto& entry : top) {
    if (entry.second.IsScalar()) description.keys[entry.first.Scalar()] = entry.second.Scalar();
    if (entry.second.IsMap() && Given(entry.second[split]) && entry.second[split].IsScalar())
      description.keys[entry.first.Scalar()] = entry.second[split].Scalar();
  }
  if (const YAML::Node shape = top["kpt_shape"]; Given(shape)) {
    if (!shape.IsSequence() || shape.size() != 2)
      return Invalid("kpt_shape must be [keypoints, 2 or 3].");
    LY_ASSIGN_OR_RETURN(description.keypoints, CountOf(shape[0], "kpt_shape"));
    LY_ASSIGN_OR_RETURN(description.keypoint_numbers, CountOf(shape[1], "kpt_shape"));
    if (description.keypoint_numbers / 2 != 1)
      return Invalid("kpt_shape must be [keypoints, 2 or 3].");
  }
  if (const YAML::Node order = top["flip_idx"]; Given(order) && task == TaskId::kPose) {
    if (!order.IsSequence()) return Invalid("flip_idx must be a list, such as [0, 2, 1].");
    for (const YAML::Node& item : order) {
      LY_ASSIGN_OR_RETURN(description.flip_order.emplace_back(),
                          CountOf(item, "an item of flip_idx"));
    }
  }
  if (const YAML::Node mapping = top["label_mapping"]; Given(mapping)) {
    if (!mapping.IsMap()) return Invalid("label_mapping must be a map, such as {7: 0, 8: 1}.");
    for (const auto& entry : mapping) {
      LY_ASSIGN_OR_RETURN(const int stored, CountOf(entry.first, "a key of label_mapping"));
      LY_ASSIGN_OR_RETURN(description.label_mapping[stored],
                          CountOf(entry.second, "a value of label_mapping"));
    }
  }

  const YAML::Node images =
      top[task == TaskId::kMatte && !Given(top[split]) ? split + "_images" : split];
  for (size_t i = 0; Given(images) && i < (images.IsSequence() ? images.size() : 1); ++i) {
    LY_ASSIGN_OR_RETURN(const std::string item,
                        TextOf(images.IsSequence() ? images[i] : images, split));
    if (!item.empty()) description.images.push_back(WithHome(PathOf(item)));
  }
  if (task == TaskId::kOcr && description.images.empty()) {
    LY_ASSIGN_OR_RETURN(const std::string splits, TextOf(top["images"], "images"));
    description.images = {WithHome(PathOf(splits.empty() ? "images" : splits)) / split};
  }
  if (task == TaskId::kMatte) {
    LY_ASSIGN_OR_RETURN(const std::string mattes,
                        TextOf(top[split + "_mattes"], split + "_mattes"));
    if (!mattes.empty()) description.keys["mattes"] = description.root / WithHome(PathOf(mattes));
  }
  if (description.images.empty())
    return Invalid("it has no '", split,
                   ":' with a folder or a list of images. Add one, or choose another split.");
  if (const YAML::Node annotations = top["annotations"];
      Given(annotations) && !Given(top["panoptic_dir"])) {
    if (!annotations.IsMap())
      return Invalid("annotations must name a file for each split, as in {", split, ": x.json}.");
    LY_ASSIGN_OR_RETURN(const std::string file, TextOf(annotations[split], "annotations"));
    description.annotations = WithHome(PathOf(file));
  }
  return description;
}

}  // namespace

absl::StatusOr<Description> ReadDescription(const fs::path& yaml, const std::string& split,
                                            TaskId task) {
  LY_ASSIGN_OR_RETURN(const std::string text, ReadText(yaml, kMaxYamlBytes));
  try {
    LY_ASSIGN_OR_RETURN(const YAML::Node top, About(yaml.string(), ParseYaml(text)));
    return About(yaml.string(), Describe(top, yaml.parent_path(), split, task));
  } catch (const YAML::Exception& error) {
    return Invalid(yaml.string(), ": line ", error.mark.line + 1, " is not valid YAML: ", error.msg,
                   ".");
  }
}

}  // namespace libreyolo::data
