#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/eval/reports.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

std::string Exact(double value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

}  // namespace

std::vector<std::string> MembersOf(const Results& results) {
  std::vector<std::string> members;
  const auto list = [](const std::vector<double>& numbers) {
    return absl::StrJoin(numbers, ", ",
                         [](std::string* out, double number) { *out += Exact(number); });
  };
  for (const Mask& mask : results.masks)
    members.push_back(absl::StrCat(R"(, "segmentation": {"size": [)", mask.size.height, ", ",
                                   mask.size.width, R"(], "counts": )", JsonText(CountsText(mask)),
                                   "}"));
  for (const std::vector<Keypoint>& body : results.keypoints) {
    std::vector<double> numbers;
    for (const auto& [x, y, confidence] : body) numbers.insert(numbers.end(), {x, y, confidence});
    members.push_back(R"(, "keypoints": [)" + list(numbers) + "]");
  }
  for (const RotatedBox& box : results.rotated_boxes) {
    std::vector<double> numbers;
    for (const auto [x, y] : CornersOf(box)) numbers.insert(numbers.end(), {x, y});
    members.push_back(R"(, "segmentation": [[)" + list(numbers) + "]]");
  }
  return members;
}

absl::Status WritePredictions(const std::filesystem::path& path,
                              std::span<const ScoredImage> images,
                              std::span<const int64_t> category_ids) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LY_RETURN_IF_ERROR(file.Append("["));
  const char* separator = "\n";
  for (const ScoredImage& image : images) {
    const Sample& sample = *image.sample;
    const std::string id =
        sample.text_id.empty() ? absl::StrCat(sample.id) : JsonText(sample.text_id);
    // YOLO datasets have no ids of their own.
    const std::string name =
        category_ids.empty() ? R"(, "file_name": )" + JsonText(sample.path) : "";
    std::string rows;
    for (size_t i = 0; i < image.detections.size(); ++i) {
      const auto& [box, confidence, class_id] = image.detections[i];
      const int64_t category = category_ids.empty()                  ? class_id
                               : class_id < std::ssize(category_ids) ? category_ids[class_id]
                                                                     : -1;
      if (category < 0) continue;
      absl::StrAppend(&rows, std::exchange(separator, ",\n"), R"({"image_id": )", id, name,
                      R"(, "category_id": )", category, R"(, "bbox": [)", Exact(box.x1), ", ",
                      Exact(box.y1), ", ", Exact(double{box.x2} - box.x1), ", ",
                      Exact(double{box.y2} - box.y1), R"(], "score": )", Exact(confidence),
                      image.members.empty() ? "" : image.members[i], "}");
    }
    LY_RETURN_IF_ERROR(file.Append(rows));
  }
  LY_RETURN_IF_ERROR(file.Append("\n]\n"));
  return file.Commit();
}

}  // namespace libreyolo
