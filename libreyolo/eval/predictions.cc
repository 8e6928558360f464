#include <charconv>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/eval/reports.h"

namespace libreyolo {
namespace {

std::string Exact(double value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

}  // namespace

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
    for (const auto& [box, confidence, class_id] : image.detections) {
      const int64_t category = category_ids.empty()                  ? class_id
                               : class_id < std::ssize(category_ids) ? category_ids[class_id]
                                                                     : -1;
      if (category < 0) continue;
      absl::StrAppend(&rows, std::exchange(separator, ",\n"), R"({"image_id": )", id, name,
                      R"(, "category_id": )", category, R"(, "bbox": [)", Exact(box.x1), ", ",
                      Exact(box.y1), ", ", Exact(double{box.x2} - box.x1), ", ",
                      Exact(double{box.y2} - box.y1), R"(], "score": )", Exact(confidence), "}");
    }
    LY_RETURN_IF_ERROR(file.Append(rows));
  }
  LY_RETURN_IF_ERROR(file.Append("\n]\n"));
  return file.Commit();
}

}  // namespace libreyolo
