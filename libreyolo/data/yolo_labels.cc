// Reading YOLO's label files.
#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/formats.h"

namespace libreyolo::data {
namespace {

// Tools let a box stick out of its image. Much further out, the numbers must be pixels.
constexpr double kSlack = 0.5;

absl::StatusOr<std::vector<double>> NumbersOf(std::string_view line) {
  std::vector<double> numbers;
  for (const std::string_view word :
       absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back()) || !std::isfinite(numbers.back())) {
      return Invalid("'", word.substr(0, 40),
                     "' is not a number. Write 'class cx cy w h', with spaces between them and "
                     "decimal points.");
    }
  }
  return numbers;
}

absl::StatusOr<Label> LabelOf(const std::vector<double>& row, int class_count) {
  if (row.size() < 5 || row.size() % 2 == 0) {
    return Invalid(
        "it has ", row.size(),
        " numbers. A row is a class with cx cy w h, or with the x y of three or more corners",
        row.size() == 6 ? "; leave out confidences." : ". Keypoints need kpt_shape in the YAML.");
  }
  if (row[0] < 0 || row[0] >= class_count || row[0] != std::floor(row[0])) {
    return Invalid("class ", row[0], " is out of range: the dataset has the classes 0 to ",
                   class_count - 1, ".");
  }
  for (size_t i = 1; i < row.size(); ++i) {
    if (row[i] < -kSlack || row[i] > 1 + kSlack) {
      return Invalid(
          row[i],
          " is not between 0 and 1. Divide pixel coordinates by the image's width and height.");
    }
  }
  double low[2], high[2];
  for (const size_t axis : {0, 1}) {
    low[axis] = high[axis] = row[1 + axis];
    if (row.size() == 5) {
      if (row[3 + axis] < 0) return Invalid("its width or height is negative.");
      low[axis] -= row[3 + axis] / 2;
      high[axis] += row[3 + axis] / 2;
    }
    for (size_t i = 3 + axis; row.size() > 5 && i < row.size(); i += 2) {
      low[axis] = std::min(low[axis], row[i]);
      high[axis] = std::max(high[axis], row[i]);
    }
    for (double* end : {low, high}) end[axis] = std::clamp(end[axis], 0.0, 1.0);
  }
  const double width = high[0] - low[0], height = high[1] - low[1];
  return Label{static_cast<int>(row[0]), low[0], low[1], width, height, width * height};
}

bool IsWhole(double number) { return number >= 0 && number == std::floor(number); }

// Whether keypoints follow the box. Without a kpt_shape, their visibilities of 0, 1 or 2 tell.
bool HasKeypoints(const std::vector<double>& row, const RowForm& form) {
  if (form.keypoints > 0) return std::ssize(row) == 5 + form.keypoints * form.keypoint_numbers;
  if (row.size() < 8 || (row.size() - 5) % 3 != 0) return false;
  bool could_be_polygon = row.size() % 2 == 1;
  for (size_t i = 7; i < row.size(); i += 3) {
    if (!IsWhole(row[i]) || row[i] > 2) return false;
    if (row[i] == 2) could_be_polygon = false;
  }
  return !could_be_polygon;
}

// Tools for video append a track's id to each row.
void DropTrackId(std::vector<double>& row, const RowForm& form) {
  if (row.size() < 6 || !IsWhole(row.back()) || HasKeypoints(row, form)) return;
  if (row.size() % 2 == 0 || HasKeypoints({row.begin(), row.end() - 1}, form)) row.pop_back();
}

absl::StatusOr<Label> DetailedLabelOf(std::vector<double> row, int class_count,
                                      const RowForm& form) {
  DropTrackId(row, form);
  if (!form.posed && HasKeypoints(row, form)) {
    if (form.outlined)
      return Invalid("it is a box with keypoints, but this task needs an outline's corners.");
    row.resize(5);
  }
  if (row.size() == 7 && !form.posed && IsWhole(row[6]) && row[6] > 1)
    return Invalid("it seems to end in a confidence and a track id. Leave out the confidence.");
  if (!form.outlined && !form.posed) return LabelOf(row, class_count);
  LabelDetail detail;
  if (form.outlined && row.size() == 5)
    return Invalid("it is a box, but this task needs the x y of an outline's corners.");
  if (const int needed = 5 + form.keypoints * form.keypoint_numbers;
      !form.outlined && std::ssize(row) != needed)
    return Invalid("it has ", row.size(), " numbers, but kpt_shape calls for ", needed, ".");
  LY_ASSIGN_OR_RETURN(
      Label label,
      LabelOf(form.outlined ? row : std::vector(row.begin(), row.begin() + 5), class_count));
  if (form.outlined) detail.polygons.emplace_back();
  for (size_t i = 1; form.outlined && i < row.size(); i += 2)
    detail.polygons[0].push_back({std::clamp(row[i], 0.0, 1.0), std::clamp(row[i + 1], 0.0, 1.0)});
  for (size_t i = 5; !form.outlined && i < row.size(); i += form.keypoint_numbers) {
    if (std::max(std::abs(row[i]), std::abs(row[i + 1])) > 1 + kSlack)
      return Invalid(
          "a keypoint is not between 0 and 1. Divide pixel coordinates by the image's width and "
          "height.");
    detail.keypoints.push_back({static_cast<float>(row[i]), static_cast<float>(row[i + 1]),
                                KeypointConfidence(form.keypoint_numbers == 2 ? 2 : row[i + 2])});
  }
  label.detail = std::make_shared<LabelDetail>(std::move(detail));
  return label;
}

}  // namespace

std::filesystem::path LabelFileOf(const std::filesystem::path& image) {
  constexpr std::string_view kImages = "/images/";
  std::string path = std::filesystem::absolute(image).lexically_normal().replace_extension(".txt");
  if (const size_t at = absl::AsciiStrToLower(path).rfind(kImages); at != path.npos) {
    std::string elsewhere = path;
    elsewhere.replace(at, kImages.size(), "/labels/");
    std::error_code absent;
    if (std::filesystem::exists(elsewhere, absent) || !std::filesystem::exists(path, absent))
      return elsewhere;
  }
  return path;
}

std::vector<Label> ParseYoloLabels(const std::string& file, std::string_view text, int class_count,
                                   int& repaired, Faults& faults, const RowForm& form) {
  std::vector<Label> labels;
  std::set<std::vector<double>> seen;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::StatusOr<std::vector<double>> row = NumbersOf(line.substr(0, line.find('#')));
    if (row.ok() && row->empty()) continue;
    const absl::StatusOr<Label> label =
        row.ok() ? DetailedLabelOf(*row, class_count, form) : row.status();
    if (!label.ok()) {
      faults.Add(About(absl::StrCat(file, ": line ", number), label.status()));
    } else if (label->area > 0 && seen.insert(*row).second) {
      labels.push_back(*label);
    } else {
      ++repaired;
    }
  }
  return labels;
}

}  // namespace libreyolo::data
