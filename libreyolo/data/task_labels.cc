#include "libreyolo/data/task_labels.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/formats.h"
#include "nlohmann/json.hpp"

namespace libreyolo {

namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxMapBytes = 1 << 30;

// The last folder `from` becomes `to`. The first that exists, or else the first.
fs::path Beside(const fs::path& image, const std::string& from, const std::vector<std::string>& to,
                const std::vector<std::string>& endings) {
  const std::string path = fs::absolute(image).lexically_normal().replace_extension();
  const size_t at = path.rfind("/" + from + "/");
  fs::path first;
  for (const std::string& folder : to) {
    for (const std::string& ending : endings) {
      const fs::path label =
          at == path.npos
              ? image.parent_path() / ".." / folder / (image.stem().string() + ending)
              : fs::path(std::string(path).replace(at + 1, from.size(), folder) + ending);
      if (std::error_code absent; fs::exists(label, absent)) return label;
      if (first.empty()) first = label;
    }
  }
  return first;
}

absl::StatusOr<PngSamples> ReadSamples(const fs::path& file, int channels) {
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, kMaxMapBytes));
  LY_ASSIGN_OR_RETURN(PngSamples samples, About(file.string(), DecodePngSamples(bytes)));
  std::vector<float>& values = samples.map.values;
  if (channels == 1 && samples.map.channels == 3) {  // Editors save grey as RGB.
    for (size_t i = 0; i < values.size(); i += 3) {
      if (values[i] != values[i + 1] || values[i] != values[i + 2])
        return Invalid(file.string(),
                       ": it has colours, but must hold one number for each pixel. Save it as grey "
                       "or with a palette.");
      values[i / 3] = values[i];
    }
    values.resize(values.size() / 3);
    samples.map.channels = 1;
  }
  if (samples.map.channels != channels)
    return Invalid(file.string(),
                   ": it is grey, but normals need x, y and z as red, green and blue.");
  return samples;
}

absl::StatusOr<PixelMap<float>> ReadShares(const fs::path& file, int channels) {
  LY_ASSIGN_OR_RETURN(const Image image, ReadImage(file));
  PixelMap<float> map = {image.size(), channels};
  for (int y = 0; y < image.height(); ++y) {
    for (const uint8_t* rgb = image.row(y); rgb < image.row(y) + int64_t{3} * image.width();
         rgb += 3) {
      const int grey = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
      for (int c = 0; c < channels; ++c)
        map.values.push_back(static_cast<float>(channels == 1 ? grey : rgb[c]) / 255);
    }
  }
  return map;
}

absl::StatusOr<float> NumberKey(const SplitImages& split, const std::string& key,
                                const char* fallback) {
  float number = 0;
  if (absl::SimpleAtof(split.Key(key, fallback), &number) && number >= 0) return number;
  return Invalid("the dataset's ", key, " must be a number from 0 up.");
}

// A file that marks the labelled pixels is optional.
absl::Status KeepMarked(const fs::path& file, PixelMap<float>& map) {
  if (std::error_code absent; !fs::exists(file, absent)) return absl::OkStatus();
  LY_ASSIGN_OR_RETURN(const PngSamples marks, ReadSamples(file, 1));
  if (marks.map.size != map.size)
    return Invalid(file.string(), ": its size is not that of the map that it marks.");
  for (size_t i = 0; i < map.values.size(); ++i) {
    if (marks.map.values[i / map.channels] == 0) map.values[i] = NAN;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PixelMap<float>> ReadLabelMap(const SplitImages& split, const fs::path& image,
                                             TaskId task, int classes) {
  const std::string own = image.extension();
  if (task == TaskId::kRestore)
    return ReadShares(Beside(image, split.Key("input_dir", "inputs"),
                             {split.Key("target_dir", "targets")}, {own, ".png", ".jpg"}),
                      3);
  if (task == TaskId::kMatte && split.keys.contains("mattes")) {
    const fs::path alike = split.keys.at("mattes") / image.filename();
    const fs::path png = fs::path(alike).replace_extension(".png");
    std::error_code absent;
    return ReadShares(fs::exists(png, absent) || !fs::exists(alike, absent) ? png : alike, 1);
  }
  if (task == TaskId::kMatte)
    return ReadShares(
        Beside(image, "images", {"mattes", "matte", "gt", "masks", "mask", "alpha"}, {".png", own}),
        1);
  const std::string folder = task == TaskId::kSemantic ? "masks" : absl::StrCat(NameOf(task), "s");
  const fs::path file = Beside(image, "images", {split.Key(folder + "_dir", folder)},
                               {".png", absl::StrCat("_", NameOf(task), ".png")});
  LY_ASSIGN_OR_RETURN(PngSamples samples, ReadSamples(file, task == TaskId::kNormal ? 3 : 1));
  LY_ASSIGN_OR_RETURN(const float ignored, NumberKey(split, "ignore_index", "255"));
  LY_ASSIGN_OR_RETURN(const float depth_scale, NumberKey(split, "depth_scale", "256"));
  const bool inverted = absl::AsciiStrToLower(split.Key("edge_invert", "")) == "true",
             semantic = task == TaskId::kSemantic, depth = task == TaskId::kDepth,
             normal = task == TaskId::kNormal;
  for (float& value : samples.map.values) {
    const float share = value / samples.largest;
    if (!semantic) {
      value = depth ? value / depth_scale : normal ? 2 * share - 1 : inverted ? 1 - share : share;
    } else if (const auto mapped = split.label_mapping.find(static_cast<int>(value));
               !split.label_mapping.empty()) {
      value = mapped == split.label_mapping.end() ? NAN : static_cast<float>(mapped->second);
    }
    if (semantic && value == ignored) value = NAN;
    if (semantic && value >= static_cast<float>(classes))
      return Invalid(file.string(), ": it has class ", value, ", but the model's are 0 to ",
                     classes - 1, ". Unlabelled pixels are ", ignored, ".");
  }
  if (!semantic)
    LY_RETURN_IF_ERROR(
        KeepMarked(depth ? fs::path(fs::path(file).replace_extension().string() + "_mask.png")
                         : Beside(image, "images", {split.Key("masks_dir", "masks")}, {".png"}),
                   samples.map));
  return std::move(samples.map);
}

absl::StatusOr<std::vector<int>> ClassesOfFolders(const SplitImages& split,
                                                  const std::vector<std::string>& names) {
  const auto folder_of = [](const fs::path& image) {
    return image.parent_path().filename().string();
  };
  std::map<std::string, int> ids, in_order;
  for (const std::string& name : names) ids.emplace(name, &name - names.data());
  for (const std::string& image : split.images) in_order[folder_of(image)];
  for (int id = 0; auto& [folder, place] : in_order) place = id++;
  // Folders that are named otherwise, such as ImageNet's, go by their order if none is missing.
  const bool named =
      std::ranges::all_of(in_order, [&](const auto& folder) { return ids.contains(folder.first); });
  const bool unnamed = std::ranges::none_of(
      in_order, [&](const auto& folder) { return ids.contains(folder.first); });
  std::vector<int> classes;
  for (const std::string& image : split.images) {
    const std::map<std::string, int>& known =
        !named && unnamed && in_order.size() == names.size() ? in_order : ids;
    if (!known.contains(folder_of(image)))
      return Invalid(image, ": the model has no class '", folder_of(image),
                     "'. Name each folder after its class, or give one for each of the ",
                     names.size(), ".");
    classes.push_back(known.at(folder_of(image)));
  }
  return classes;
}

absl::StatusOr<std::map<std::string, std::vector<TextLine>>> ReadTextLabels(
    const SplitImages& split, const std::string& name) {
  const fs::path file = split.root / split.Key("labels", "labels") / (name + ".jsonl");
  LY_ASSIGN_OR_RETURN(const std::string text, data::ReadText(file, kMaxCocoFileBytes));
  std::map<std::string, std::vector<TextLine>> labels;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    try {
      const auto entry = nlohmann::json::parse(line);
      const auto [place, fresh] = labels.try_emplace(entry.at("image").get<std::string>());
      if (!fresh)
        return Invalid(file.string(), ": line ", number, " is the second for ", place->first,
                       ". Join them.");
      for (const nlohmann::json& region : entry.at("regions")) {
        TextLine& label =
            place->second.emplace_back(TextLine{.text = region.at("text").get<std::string>()});
        const nlohmann::json& polygon = region.at("polygon");
        if (polygon.size() != 4)
          return Invalid(file.string(), ": line ", number,
                         ": a polygon needs four corners, each [x, y].");
        for (size_t i = 0; i < 4; ++i)
          label.corners[i] = {polygon.at(i).at(0).get<double>(), polygon.at(i).at(1).get<double>()};
      }
    } catch (const nlohmann::json::exception&) {
      return Invalid(
          file.string(), ": line ", number,
          R"( is not {"image": "a.jpg", "regions": [{"polygon": [[x, y], ...], "text": "..."}]} in UTF-8.)");
    }
  }
  return labels;
}

absl::StatusOr<PixelMap<int32_t>> PanopticLabel::ReadMap() const {
  LY_ASSIGN_OR_RETURN(const Image image, ReadImage(file));
  PixelMap<int32_t> map = {image.size()};
  for (const uint8_t *rgb = image.row(0), *end = image.row(image.height()); rgb < end; rgb += 3)
    map.values.push_back(rgb[0] | rgb[1] << 8 | rgb[2] << 16);
  return map;
}

absl::StatusOr<PanopticLabels> ReadPanopticLabels(const SplitImages& split,
                                                  const std::vector<std::string>& model_names) {
  if (!split.keys.contains("annotations") || !split.keys.contains("panoptic_dir"))
    return Invalid(
        "a panoptic dataset's YAML needs 'annotations:', COCO's JSON, and 'panoptic_dir:', the "
        "folder of its PNG files.");
  const auto located = [&](const char* key) {
    return split.root / absl::StrReplaceAll(split.keys.at(key), {{"\\", "/"}});
  };
  const fs::path file = located("annotations");
  const std::vector<std::string>& names = split.names.empty() ? model_names : split.names;
  if (names.size() != model_names.size())
    return Invalid("the dataset has ", names.size(), " classes and the model ", model_names.size(),
                   ". Use the model's dataset.");
  LY_ASSIGN_OR_RETURN(const std::string text, data::ReadText(file, kMaxCocoFileBytes));
  PanopticLabels labels = {{}, std::vector<bool>(names.size())};
  const auto is_set = [](const nlohmann::json& entry, const char* key) {
    return entry.contains(key) && (entry[key] == 1 || entry[key] == true);
  };
  try {
    const auto all = nlohmann::json::parse(text);
    std::map<nlohmann::json, int> classes;
    for (const nlohmann::json& category : all.at("categories")) {
      const auto name = category.at("name").get<std::string>();
      const auto found = std::ranges::find(names, name);
      if (found == names.end())
        return Invalid(file.string(), ": its category '", name,
                       "' is not among the names. Add it to the YAML's.");
      labels.is_thing[classes[category.at("id")] = static_cast<int>(found - names.begin())] =
          is_set(category, "isthing");
    }
    std::map<nlohmann::json, fs::path> images;
    for (const nlohmann::json& image : all.at("images"))
      images[image.at("id")] = image.at("file_name").get<std::string>();
    for (const nlohmann::json& annotation : all.at("annotations")) {
      PanopticLabel& label = labels.by_image[images.at(annotation.at("image_id")).filename()];
      label.file = located("panoptic_dir") / annotation.at("file_name").get<std::string>();
      for (const nlohmann::json& part : annotation.at("segments_info"))
        label.parts[part.at("id").get<int32_t>()] = {classes.at(part.at("category_id")),
                                                     is_set(part, "iscrowd")};
    }
  } catch (const nlohmann::json::exception& error) {
    return Invalid(file.string(), ": it is not COCO's panoptic JSON in UTF-8: ", error.what());
  } catch (const std::out_of_range&) {
    return Invalid(file.string(),
                   ": an annotation names an image or a category that is not listed. Add it.");
  }
  return labels;
}

}  // namespace libreyolo
