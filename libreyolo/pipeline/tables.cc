#include "libreyolo/pipeline/tables.h"

#include <unistd.h>

#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

// Spreadsheets run a cell that starts like a formula, quoted or not, unless an apostrophe leads.
std::string CsvText(std::string_view text) {
  const bool like_a_formula = text.find_first_of("=+-@\t\r") == 0;
  return absl::StrCat(like_a_formula ? "\"'" : "\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}),
                      "\"");
}

std::string CsvRows(const Frame& frame) {
  const std::string start =
      CsvText(DisplayName(frame.source->location)) +
      (frame.clip.empty() ? ",," : absl::StrFormat(",%d,%.3f", frame.index, frame.seconds));
  std::string rows;
  for (size_t i = 0; const Detection& detection : frame.results.detections) {
    const Box& box = detection.box;
    absl::StrAppendFormat(&rows, "%s,%d,%s,%.4f,%.1f,%.1f,%.1f,%.1f", start, detection.class_id,
                          CsvText(frame.results.name(detection)), detection.confidence, box.x1,
                          box.y1, box.x2, box.y2);
    if (!frame.track_ids.empty()) absl::StrAppend(&rows, ",", frame.track_ids[i++]);
    rows += '\n';
  }
  return rows;
}

std::string MotRows(const Frame& frame) {
  std::string rows;
  for (size_t i = 0; const auto& [box, confidence, class_id] : frame.results.detections) {
    absl::StrAppendFormat(&rows, "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1\n", frame.index + 1,
                          frame.track_ids[i++], box.x1, box.y1, box.width(), box.height(),
                          confidence);
  }
  return rows;
}

class RowTable final : public FrameSink {
 public:
  using Rows = std::string (*)(const Frame&);

  RowTable(AtomicFile file, Rows rows) : file_(std::move(file)), rows_(rows) {}

  absl::Status Add(const Frame& frame) override { return file_.Append(rows_(frame)); }
  absl::Status Finish() override { return file_.Commit(); }

 private:
  AtomicFile file_;
  Rows rows_;
};

// Images and annotations both grow, so the annotations wait in a second file.
class CocoTable final : public FrameSink {
 public:
  CocoTable(AtomicFile file, AtomicFile annotations, fs::path root)
      : file_(std::move(file)), annotations_(std::move(annotations)), root_(std::move(root)) {}

  absl::Status Add(const Frame& frame) override {
    const ImageSize size = frame.results.original_size;
    ++image_id_;
    LY_RETURN_IF_ERROR(file_.Append(absl::StrFormat(
        R"(%s{"id":%d,"file_name":%s,"width":%d,"height":%d%s})", Separator(image_id_), image_id_,
        JsonText(FileName(frame.source->location)), size.width, size.height,
        frame.clip.empty()
            ? ""
            : absl::StrFormat(R"(,"frame_index":%d,"time":%.3f)", frame.index, frame.seconds))));
    std::string text;
    for (size_t i = 0; const auto& [box, confidence, class_id] : frame.results.detections) {
      ++annotation_id_;
      absl::StrAppendFormat(
          &text,
          R"(%s{"id":%d,"image_id":%d,"category_id":%d,"bbox":[%.2f,%.2f,%.2f,%.2f],"area":%.2f,)"
          R"("iscrowd":0,"score":%.5f%s})",
          Separator(annotation_id_), annotation_id_, image_id_, class_id, box.x1, box.y1,
          box.width(), box.height(), box.width() * box.height(), confidence,
          frame.track_ids.empty() ? "" : absl::StrCat(R"(,"track_id":)", frame.track_ids[i++]));
    }
    return annotations_.Append(text);
  }

  absl::Status Finish() override {
    LY_RETURN_IF_ERROR(file_.Append("],\n\"annotations\":["));
    char buffer[1 << 16];
    for (ssize_t at = 0, count = 1; count > 0; at += count) {
      count = pread(annotations_.descriptor(), buffer, sizeof buffer, at);
      if (count < 0) return FileError(annotations_.temporary_path(), "read it");
      LY_RETURN_IF_ERROR(file_.Append({buffer, static_cast<size_t>(count)}));
    }
    LY_RETURN_IF_ERROR(file_.Append("]}\n"));
    return file_.Commit();
  }

 private:
  static std::string_view Separator(int64_t id) { return id == 1 ? "\n" : ",\n"; }

  std::string FileName(const std::string& location) const {
    if (root_.empty() || !Url(location).scheme.empty()) return DisplayName(location);
    return fs::absolute(location).lexically_normal().lexically_relative(root_);
  }

  AtomicFile file_, annotations_;
  const fs::path root_;
  int64_t image_id_ = 0, annotation_id_ = 0;
};

absl::StatusOr<AtomicFile> FileStartingWith(const fs::path& path, std::string_view text) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LY_RETURN_IF_ERROR(file.Append(text));
  return file;
}

}  // namespace

NewSink NewCsvTable(const fs::path& path, bool with_track_ids) {
  const std::string header =
      absl::StrCat("path,frame_index,time,class_id,class,confidence,x1,y1,x2,y2",
                   with_track_ids ? ",track_id\n" : "\n");
  LY_ASSIGN_OR_RETURN(AtomicFile file, FileStartingWith(path, header));
  return std::make_unique<RowTable>(std::move(file), CsvRows);
}

NewSink NewCocoTable(const fs::path& path, const fs::path& root,
                     std::span<const std::string> names) {
  std::string start = R"({"info":{},"categories":[)";
  for (size_t id = 0; id < names.size(); ++id) {
    absl::StrAppendFormat(&start, R"(%s{"id":%d,"name":%s})", id == 0 ? "" : ",", id,
                          JsonText(names[id]));
  }
  LY_ASSIGN_OR_RETURN(AtomicFile file, FileStartingWith(path, start + "],\n\"images\":["));
  LY_ASSIGN_OR_RETURN(AtomicFile annotations, AtomicFile::Create(path));
  return std::make_unique<CocoTable>(std::move(file), std::move(annotations), root);
}

NewSink NewMotTable(const fs::path& path) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  return std::make_unique<RowTable>(std::move(file), MotRows);
}

}  // namespace libreyolo
