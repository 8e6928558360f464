// Reading COCO's JSON.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/data/formats.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::data {
namespace {

using Json = nlohmann::json;

const Json& Member(const Json& object, const char* key) {
  static const auto* const none = new Json;
  return object.is_object() && object.contains(key) ? object[key] : *none;
}

// Spreadsheets and scripts turn 3 into 3.0 or "3".
std::optional<double> NumberOf(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>();
  double number = 0;
  if (value.is_string() && absl::SimpleAtod(value.get<std::string>(), &number) &&
      std::isfinite(number))
    return number;
  return std::nullopt;
}

std::optional<int64_t> IntegerOf(const Json& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  const std::optional<double> number = NumberOf(value);
  if (!number || std::abs(*number) > 0x1p53 || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int64_t>(*number);
}

// Empty if there is none.
std::string IdOf(const Json& value) {
  if (const std::optional<int64_t> id = IntegerOf(value)) return absl::StrCat(*id);
  return value.is_string() ? value.get<std::string>() : "";
}

// Fills the dataset's names and category ids. Returns each category's class, or -1.
absl::StatusOr<std::map<int64_t, int>> ReadCategories(const Json& categories, Dataset& dataset) {
  std::map<int64_t, std::string> by_id;
  for (const Json& category : categories) {
    const std::optional<int64_t> id = IntegerOf(Member(category, "id"));
    const Json& name = Member(category, "name");
    if (!id || !by_id.emplace(*id, name.is_string() ? name.get<std::string>() : IdOf(name)).second)
      return Invalid("each category needs a whole number as its own id.");
  }
  std::map<std::string, int> class_by_name;
  for (const std::string& name : dataset.names)
    class_by_name.emplace(absl::AsciiStrToLower(name), &name - dataset.names.data());
  std::map<int64_t, int> classes;
  std::map<int, int> uses;
  for (const auto& [id, name] : by_id) {
    const auto found = class_by_name.find(absl::AsciiStrToLower(name));
    ++uses[classes[id] = found == class_by_name.end() ? -1 : found->second];
  }
  const int unmatched = std::exchange(uses[-1], 0);
  const bool repeated = std::ranges::any_of(uses, [](const auto& use) { return use.second > 1; });
  // With as many categories as names, some may only be spelled otherwise.
  bool by_order = unmatched == std::ssize(by_id);
  if (by_id.size() == dataset.names.size()) {
    int index = 0;
    by_order =
        std::ranges::all_of(
            classes, [&](const auto& one) { return one.second == index++ || one.second < 0; }) ||
        repeated;
  }
  if (dataset.names.empty()) {
    for (const auto& [id, name] : by_id) dataset.names.push_back(name);
  }
  if (by_order && by_id.size() > dataset.names.size()) {
    return Invalid("none of its ", by_id.size(), " categories is named like one of the ",
                   dataset.names.size(), " classes. Give them the same names.");
  }
  if (by_order && !class_by_name.empty() && unmatched > 0) {
    Warn(absl::StrCat(unmatched,
                      " COCO categories are not named like a class, so all are matched in the "
                      "order of their ids."));
  }
  dataset.category_ids.assign(dataset.names.size(), -1);
  int index = 0;
  for (auto& [id, class_id] : classes) {
    if (by_order) class_id = index++;
    if (class_id >= 0) dataset.category_ids[class_id] = id;
  }
  return classes;
}

absl::StatusOr<Label> LabelOf(const Json& annotation, const std::map<int64_t, int>& classes) {
  const std::optional<int64_t> category = IntegerOf(Member(annotation, "category_id"));
  const auto found = category ? classes.find(*category) : classes.end();
  if (found == classes.end()) return Invalid("its category_id is not among the categories.");
  if (found->second < 0)
    return Invalid("its category, ", *category,
                   ", is not named like any class. Give them the same names.");
  const Json& box = Member(annotation, "bbox");
  if (!box.is_array() || box.size() != 4 ||
      !std::all_of(box.begin(), box.end(), [](const Json& v) { return NumberOf(v).has_value(); }) ||
      *NumberOf(box[2]) < 0 || *NumberOf(box[3]) < 0) {
    return Invalid("its bbox must be [x, y, width, height] in pixels.");
  }
  Label label = {found->second, *NumberOf(box[0]), *NumberOf(box[1]), *NumberOf(box[2]),
                 *NumberOf(box[3])};
  label.area = NumberOf(Member(annotation, "area")).value_or(0);
  if (label.area <= 0) label.area = label.width * label.height;
  label.crowd = NumberOf(Member(annotation, "iscrowd")).value_or(0) != 0;
  return label;
}

// Nothing unless it is a list of numbers that could be pixels, in groups of `group`.
std::optional<std::vector<double>> NumbersOf(const Json& list, size_t group) {
  if (!list.is_array() || list.size() % group != 0) return std::nullopt;
  std::vector<double> numbers;
  for (const Json& item : list) {
    numbers.push_back(NumberOf(item).value_or(HUGE_VAL));
    if (std::abs(numbers.back()) > (group == 1 ? UINT32_MAX : kMaxImageSide)) return std::nullopt;
  }
  return numbers;
}

absl::StatusOr<LabelDetail> DetailOf(const Json& annotation, ImageSize size, TaskId task) {
  LabelDetail detail;
  const Json& outline = Member(annotation, "segmentation");
  if (task == TaskId::kPose) {
    const auto numbers = NumbersOf(Member(annotation, "keypoints"), 3);
    if (!numbers)
      return Invalid(
          "its keypoints must be x, y and visibility for each. Is this a file of keypoints?");
    for (size_t i = 0; i < numbers->size(); i += 3)
      detail.keypoints.push_back({static_cast<float>((*numbers)[i]),
                                  static_cast<float>((*numbers)[i + 1]),
                                  (*numbers)[i + 2] > 0 ? 1.0f : 0.0f});
  } else if (outline.is_object() && task == TaskId::kSegment) {
    const Json& counts = Member(outline, "counts");
    if (counts.is_string())
      detail.runs = ParseCounts(counts.get<std::string>()).value_or(detail.runs);
    for (const double run : NumbersOf(counts, 1).value_or(std::vector<double>()))
      detail.runs.push_back(static_cast<uint32_t>(std::abs(run)));
    if (detail.runs.empty() || std::accumulate(detail.runs.begin(), detail.runs.end(),
                                               int64_t{0}) != int64_t{size.height} * size.width)
      return Invalid("its mask's counts do not add up to the image's width times its height.");
  } else {
    for (const Json& polygon : outline) {
      const auto numbers = NumbersOf(polygon, 2);
      if (!numbers) return Invalid("its segmentation must be lists of x, y in pixels.");
      detail.polygons.emplace_back();
      for (size_t i = 0; i < numbers->size(); i += 2)
        detail.polygons.back().push_back({(*numbers)[i], (*numbers)[i + 1]});
    }
    std::erase_if(detail.polygons,
                  [](const std::vector<Point>& polygon) { return polygon.size() < 3; });
    if (outline.empty())
      return Invalid("it has no segmentation, which the task ", NameOf(task), " needs.");
  }
  return detail;
}

absl::StatusOr<Dataset> Convert(const Json& top, const std::vector<std::string>& names,
                                TaskId task) {
  for (const char* key : {"images", "categories", "annotations"}) {
    if (!Member(top, key).is_array())
      return Invalid("it has no list '", key, "', so it is not a COCO dataset with labels.");
  }
  Dataset dataset = {.names = names};
  LY_ASSIGN_OR_RETURN(const auto classes, ReadCategories(top["categories"], dataset));
  std::map<std::string, size_t> positions;
  for (const Json& image : top["images"]) {
    const Json &id = Member(image, "id"), &file = Member(image, "file_name");
    if (!file.is_string() || IdOf(id).empty() ||
        !positions.emplace(IdOf(id), positions.size()).second) {
      return Invalid("image ", dataset.samples.size() + 1,
                     " needs a file_name and an id of its own.");
    }
    const auto side = [&](const char* key) {
      return static_cast<int>(
          std::clamp<int64_t>(IntegerOf(Member(image, key)).value_or(0), 0, 1 << 30));
    };
    dataset.samples.push_back({PathOf(file.get<std::string>()),
                               IntegerOf(id).value_or(0),
                               id.is_string() ? id.get<std::string>() : "",
                               {side("height"), side("width")}});
  }
  int number = 0;
  bool in_pixels = top["annotations"].empty();
  for (const Json& annotation : top["annotations"]) {
    ++number;
    const std::string where = absl::StrCat("annotation ", number);
    const auto position = positions.find(IdOf(Member(annotation, "image_id")));
    if (position == positions.end())
      return Invalid(where, ": its image_id is not among the images.");
    LY_ASSIGN_OR_RETURN(Label label, About(where, LabelOf(annotation, classes)));
    if (task != TaskId::kDetect) {
      LY_ASSIGN_OR_RETURN(
          LabelDetail detail,
          About(where, DetailOf(annotation, dataset.samples[position->second].stated_size, task)));
      label.detail = std::make_shared<LabelDetail>(std::move(detail));
    }
    in_pixels |= std::max({label.x, label.y, label.width, label.height}) > 1;
    dataset.samples[position->second].labels.push_back(label);
  }
  if (!in_pixels)
    return Invalid(
        "every bbox is between 0 and 1, but COCO's are in pixels. Multiply them by the image's "
        "size.");
  // Ties between scores are broken in this order.
  std::ranges::stable_sort(dataset.samples, {}, [](const Sample& sample) {
    return std::tie(sample.text_id, sample.id);
  });
  return dataset;
}

}  // namespace

absl::StatusOr<Dataset> ReadCoco(const std::filesystem::path& json,
                                 const std::vector<std::string>& names, TaskId task) {
  LY_ASSIGN_OR_RETURN(const std::string text, ReadText(json, kMaxCocoFileBytes));
  try {
    return About(json.string(), Convert(Json::parse(text), names, task));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    return Invalid(json.string(),
                   ": it is not valid JSON in UTF-8:", cause.substr(cause.find(']') + 1, 200));
  }
}

}  // namespace libreyolo::data
