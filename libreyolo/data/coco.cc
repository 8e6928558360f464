// Reading COCO's JSON.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/data/class_names.h"
#include "libreyolo/data/formats.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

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

struct Category {
  std::string name;
  int class_id = -1;
};
using Categories = std::map<int64_t, Category>;

// Roboflow adds a category that only groups the others, and that no annotation uses.
void DropGroupingCategories(const Json& top, Categories& categories) {
  std::set<std::string> groups;
  for (const Json& category : top["categories"]) {
    const Json& group = Member(category, "supercategory");
    if (group.is_string()) groups.insert(group.get<std::string>());
  }
  std::set<int64_t> used;
  for (const Json& annotation : top["annotations"])
    used.insert(IntegerOf(Member(annotation, "category_id")).value_or(-1));
  for (const Json& category : top["categories"]) {
    const int64_t id = IntegerOf(Member(category, "id")).value_or(-1);
    const std::string& name = categories[id].name;
    // COCO's own "person" is its own supercategory, and is a class.
    if (groups.contains(name) && Member(category, "supercategory") != name && !used.contains(id))
      categories.erase(id);
  }
}

// Also fills the dataset's names and category ids.
absl::StatusOr<Categories> ReadCategories(const Json& top, Dataset& dataset) {
  Categories by_id;
  for (const Json& category : top["categories"]) {
    const std::optional<int64_t> id = IntegerOf(Member(category, "id"));
    const Json& name = Member(category, "name");
    if (!id ||
        !by_id.insert({*id, {name.is_string() ? name.get<std::string>() : IdOf(name)}}).second)
      return Invalid("each category needs a whole number as its own id.");
  }
  if (std::ssize(by_id) > kMaxDatasetClasses)
    return Invalid("it has too many categories; the limit is ", kMaxDatasetClasses, ".");
  if (by_id.size() != dataset.names.size()) DropGroupingCategories(top, by_id);
  std::vector<std::string> own_names;
  for (const auto& [id, category] : by_id) own_names.push_back(category.name);
  const std::vector<int> classes = MatchClassNames(own_names, dataset.names);
  const bool has_names = !dataset.names.empty();
  std::map<int, int> uses;
  for (const int class_id : classes) ++uses[class_id];
  const int unmatched = std::exchange(uses[-1], 0);
  const bool repeated = std::ranges::any_of(uses, [](const auto& use) { return use.second > 1; });
  // With as many categories as names, some may only be spelled otherwise.
  bool by_order = unmatched == std::ssize(by_id);
  if (by_id.size() == dataset.names.size()) {
    by_order = FirstMovedClass(classes) < 0 || repeated;
  }
  if (!has_names) dataset.names = own_names;
  if (by_order && by_id.size() > dataset.names.size()) {
    return Invalid("none of its ", by_id.size(), " categories is named like one of the ",
                   dataset.names.size(), " classes. Give them the same names.");
  }
  if (by_order && has_names && unmatched > 0) {
    Warn(absl::StrCat(unmatched,
                      " COCO categories are not named like a class, so all are matched in the "
                      "order of their ids."));
  }
  dataset.category_ids.assign(dataset.names.size(), -1);
  int index = 0;
  for (auto& [id, category] : by_id) {
    category.class_id = by_order ? index : classes[index];
    if (category.class_id >= 0) dataset.category_ids[category.class_id] = id;
    ++index;
  }
  return by_id;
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
                                  KeypointConfidence((*numbers)[i + 2])});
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

// Some tools leave a polygon's box out, and some keep the direction in which a box was drawn.
absl::StatusOr<Label> BoxOf(const Json& annotation, ImageSize size) {
  const Json& box = Member(annotation, "bbox");
  if (box.is_array() && box.size() == 4 &&
      std::all_of(box.begin(), box.end(), [](const Json& v) { return NumberOf(v).has_value(); })) {
    const auto number = [&](int i) { return NumberOf(box[i]).value_or(0); };
    return Label{0, number(0) + std::min(number(2), 0.0), number(1) + std::min(number(3), 0.0),
                 std::abs(number(2)), std::abs(number(3))};
  }
  const LabelDetail outline = DetailOf(annotation, size, TaskId::kSegment).value_or(LabelDetail());
  std::vector<Point> corners;
  for (const std::vector<Point>& polygon : outline.polygons)
    corners.insert(corners.end(), polygon.begin(), polygon.end());
  if (!box.empty() || (corners.empty() && outline.runs.empty()))
    return Invalid("its bbox must be [x, y, width, height] in pixels.");
  const Box bounds = corners.empty() ? BoundsOf(Mask{size, outline.runs}) : BoundsOf(corners);
  const float last_pixel = corners.empty() ? 1 : 0;
  return Label{0, bounds.x1, bounds.y1, bounds.width() + last_pixel, bounds.height() + last_pixel};
}

absl::StatusOr<Label> LabelOf(const Json& annotation, int class_id, ImageSize size, TaskId task) {
  LY_ASSIGN_OR_RETURN(Label label, BoxOf(annotation, size));
  label.class_id = class_id;
  label.area = NumberOf(Member(annotation, "area")).value_or(0);
  if (label.area <= 0) label.area = label.width * label.height;
  label.crowd = NumberOf(Member(annotation, "iscrowd")).value_or(0) != 0;
  if (task == TaskId::kDetect) return label;
  LY_ASSIGN_OR_RETURN(LabelDetail detail, DetailOf(annotation, size, task));
  label.detail = std::make_shared<LabelDetail>(std::move(detail));
  return label;
}

// As pycocotools does, it goes on without the odd annotation that is of no use. More than a few
// mean that the file is not what the user takes it for.
absl::Status ReadAnnotations(const std::string& file, const Json& annotations,
                             const Categories& categories,
                             const std::map<std::string, size_t>& positions, TaskId task,
                             Dataset& dataset) {
  absl::Status first_fault;
  size_t number = 0, faults = 0;
  bool in_pixels = annotations.empty();
  for (const Json& annotation : annotations) {
    const std::string where = absl::StrCat("annotation ", ++number);
    const auto position = positions.find(IdOf(Member(annotation, "image_id")));
    const std::optional<int64_t> id = IntegerOf(Member(annotation, "category_id"));
    const auto category = id ? categories.find(*id) : categories.end();
    absl::StatusOr<Label> label = Invalid("its category_id is not among the categories.");
    if (position == positions.end()) {
      label = Invalid("its image_id is not among the images.");
    } else if (category != categories.end()) {
      const auto& [name, class_id] = category->second;
      if (class_id < 0) {
        return Invalid(where, ": its category ", category->first, ", '", name,
                       "', is not named like any class. Give them the same names.");
      }
      label = LabelOf(annotation, class_id, dataset.samples[position->second].stated_size, task);
    }
    if (!label.ok()) {
      first_fault.Update(About(where, label.status()));
      ++faults;
      continue;
    }
    in_pixels |= std::max({label->x, label->y, label->width, label->height}) > 1;
    dataset.samples[position->second].labels.push_back(*label);
  }
  if (faults * 4 > number) return first_fault;
  if (faults > 0) {
    Warn(absl::StrCat(file, ": left out ", faults, " of ", number, " annotations, such as ",
                      first_fault.message()));
  }
  if (in_pixels) return absl::OkStatus();
  return Invalid(
      "every bbox is between 0 and 1, but COCO's are in pixels. Multiply them by the image's "
      "size.");
}

// Python's json module writes NaN and Infinity, which JSON lacks. They become null.
std::string WithoutPythonsConstants(std::string_view text) {
  std::string plain;
  bool in_string = false;
  while (!text.empty()) {
    if (!in_string &&
        (absl::ConsumePrefix(&text, "NaN") || absl::ConsumePrefix(&text, "Infinity") ||
         absl::ConsumePrefix(&text, "-Infinity"))) {
      plain += "null";
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const std::string_view next = text.substr(0, text[0] == '\\' ? 2 : 1);
    plain += next;
    text.remove_prefix(next.size());
  }
  return plain;
}

absl::StatusOr<Dataset> Convert(const std::string& file, const Json& top,
                                const std::vector<std::string>& names, TaskId task) {
  for (const char* key : {"images", "categories", "annotations"}) {
    if (!Member(top, key).is_array())
      return Invalid("it has no list '", key, "', so it is not a COCO dataset with labels.");
  }
  Dataset dataset = {.names = names};
  LY_ASSIGN_OR_RETURN(const Categories categories, ReadCategories(top, dataset));
  std::map<std::string, size_t> positions;
  for (const Json& image : top["images"]) {
    const Json &id = Member(image, "id"), &name = Member(image, "file_name");
    if (const auto earlier = positions.find(IdOf(id));
        earlier != positions.end() && name.is_string() &&
        dataset.samples[earlier->second].path == PathOf(name.get<std::string>())) {
      continue;  // Merging files lists an image twice.
    }
    if (!name.is_string() || IdOf(id).empty() ||
        !positions.emplace(IdOf(id), positions.size()).second) {
      return Invalid("image ", dataset.samples.size() + 1,
                     " needs a file_name and an id of its own.");
    }
    const auto side = [&](const char* key) {
      return static_cast<int>(
          std::clamp<int64_t>(IntegerOf(Member(image, key)).value_or(0), 0, 1 << 30));
    };
    dataset.samples.push_back({PathOf(name.get<std::string>()),
                               IntegerOf(id).value_or(0),
                               id.is_string() ? id.get<std::string>() : "",
                               {side("height"), side("width")}});
  }
  LY_RETURN_IF_ERROR(
      ReadAnnotations(file, top["annotations"], categories, positions, task, dataset));
  // Ties between scores are broken in this order.
  std::ranges::stable_sort(dataset.samples, {}, [](const Sample& sample) {
    return std::tie(sample.text_id, sample.id);
  });
  return dataset;
}

}  // namespace

absl::StatusOr<Dataset> ReadCoco(const std::filesystem::path& json,
                                 const std::vector<std::string>& names, TaskId task) {
  LY_ASSIGN_OR_RETURN(std::string text, ReadText(json, kMaxCocoFileBytes));
  if (absl::StrContains(text, "NaN") || absl::StrContains(text, "Infinity"))
    text = WithoutPythonsConstants(text);
  try {
    return About(json.string(), Convert(json, Json::parse(text), names, task));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    return Invalid(json.string(),
                   ": it is not valid JSON in UTF-8:", cause.substr(cause.find(']') + 1, 200));
  }
}

}  // namespace libreyolo::data
