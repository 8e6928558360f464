#include "libreyolo/pipeline/tables.h"

#include <unistd.h>

#include <array>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/pipeline/records.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

std::string NumberList(std::span<const float> numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ","), "]");
}

// These give JSON, in COCO's forms, or an empty string if the record has no such part.
std::string PolygonsText(const Record& record) {
  if (!record.mask && record.corners.empty()) return "";
  const auto corner = [](std::string* text, Point point) {
    absl::StrAppendFormat(text, "%.2f,%.2f", point.x, point.y);
  };
  const auto polygon = [&](std::string* text, const std::vector<Point>& corners) {
    absl::StrAppend(text, "[", absl::StrJoin(corners, ",", corner), "]");
  };
  const std::vector<std::vector<Point>> polygons =
      record.mask ? PolygonsOf(*record.mask) : std::vector<std::vector<Point>>{record.corners};
  return absl::StrCat("[", absl::StrJoin(polygons, ",", polygon), "]");
}

std::string RunLengthsText(const Record& record) {
  if (!record.mask) return "";
  return absl::StrFormat(R"({"size":[%d,%d],"counts":%s})", record.mask->size.height,
                         record.mask->size.width, JsonText(CountsText(*record.mask)));
}

std::string KeypointsText(const Record& record) {
  std::vector<float> numbers;
  for (const auto& [x, y, confidence] : record.keypoints)
    numbers.insert(numbers.end(), {x, y, confidence});
  return numbers.empty() ? "" : NumberList(numbers);
}

std::string RotatedBoxText(const Record& record) {
  if (!record.rotated_box) return "";
  const auto [x, y, width, height, angle] = *record.rotated_box;
  return NumberList(std::array{x, y, width, height, angle});
}

std::string GazeText(const Record& record) {
  return record.gaze ? NumberList(std::array{record.gaze->pitch, record.gaze->yaw}) : "";
}

std::string EmbeddingText(const Record& record) {
  return record.embedding.empty() ? "" : NumberList(record.embedding);
}

constexpr std::string_view kDetailColumns =
    ",polygons,rle,keypoints,xywhr,gaze,embedding,text,map_file";

std::string DetailCells(const Record& record) {
  std::string cells;
  for (const std::string& cell :
       {PolygonsText(record), RunLengthsText(record), KeypointsText(record), RotatedBoxText(record),
        GazeText(record), EmbeddingText(record), record.text.value_or(""), record.map_file}) {
    absl::StrAppend(&cells, ",", cell.empty() ? "" : CsvText(cell));
  }
  return cells;
}

std::string CsvRows(CsvColumns columns, const Frame& frame) {
  const std::string start =
      CsvText(DisplayName(frame.source->location)) +
      (frame.clip.empty() ? ",," : absl::StrFormat(",%d,%.3f", frame.index, frame.seconds));
  const std::string end =
      columns.stream ? absl::StrCat(",", CsvText(frame.clip), ",", TimestampCell(frame), "\n")
                     : "\n";
  std::string rows;
  for (const Record& record : RecordsOf(frame)) {
    const std::optional<int>& id = record.class_id;
    const std::optional<Box>& box = record.box;
    absl::StrAppend(
        &rows, start, id ? absl::StrCat(",", *id, ",", CsvText((*frame.results.names)[*id])) : ",,",
        record.confidence ? absl::StrFormat(",%.4f", *record.confidence) : ",",
        box ? absl::StrFormat(",%.1f,%.1f,%.1f,%.1f", box->x1, box->y1, box->x2, box->y2) : ",,,,",
        record.track_id ? absl::StrCat(",", *record.track_id) : "",
        columns.details ? DetailCells(record) : "", end);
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
  using Rows = std::function<absl::StatusOr<std::string>(const Frame&)>;

  RowTable(AtomicFile file, Rows rows, bool sees_ends)
      : file_(std::move(file)), rows_(std::move(rows)), sees_ends_(sees_ends) {}

  absl::Status Add(const Frame& frame) override {
    LY_ASSIGN_OR_RETURN(const std::string text, rows_(frame));
    LY_RETURN_IF_ERROR(file_.Append(text));
    return frame.live ? file_.Publish() : absl::OkStatus();
  }
  absl::Status EndClip(const Frame& end) override {
    return sees_ends_ ? Add(end) : absl::OkStatus();
  }
  absl::Status Finish() override { return file_.Commit(); }

 private:
  AtomicFile file_;
  const Rows rows_;
  const bool sees_ends_;
};

// Images and annotations both grow, so the annotations wait in a second file.
class CocoTable final : public FrameSink {
 public:
  CocoTable(AtomicFile file, AtomicFile annotations, fs::path root, bool polygons)
      : file_(std::move(file)),
        annotations_(std::move(annotations)),
        root_(std::move(root)),
        polygons_(polygons) {}

  absl::Status Add(const Frame& frame) override {
    const Results& results = frame.results;
    ++image_id_;
    std::string image =
        absl::StrFormat(R"(%s{"id":%d,"file_name":%s,"width":%d,"height":%d)", Separator(image_id_),
                        image_id_, JsonText(FileName(*frame.source)), results.original_size.width,
                        results.original_size.height);
    if (!frame.clip.empty())
      absl::StrAppendFormat(&image, R"(,"frame_index":%d,"time":%.3f)", frame.index, frame.seconds);
    if (!results.probabilities.empty())
      AddMember(image, "probabilities", NumberList(results.probabilities));
    if (!results.embedding.empty()) AddMember(image, "embedding", NumberList(results.embedding));
    if (!frame.map_file.empty()) AddMember(image, "map_file", JsonText(frame.map_file));
    LY_RETURN_IF_ERROR(file_.Append(image + "}"));
    std::string text;
    for (const Record& record : RecordsOf(frame)) {
      if (record.class_id) text += Annotation(record, *record.class_id);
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

  static void AddMember(std::string& object, std::string_view key, std::string_view json) {
    if (!json.empty()) absl::StrAppend(&object, ",\"", key, "\":", json);
  }

  std::string Annotation(const Record& record, int class_id) {
    ++annotation_id_;
    std::string text =
        absl::StrFormat(R"(%s{"id":%d,"image_id":%d,"category_id":%d)", Separator(annotation_id_),
                        annotation_id_, image_id_, class_id);
    if (const std::optional<Box>& box = record.box) {
      const double area =
          record.mask ? static_cast<double>(AreaOf(*record.mask)) : box->width() * box->height();
      absl::StrAppendFormat(&text, R"(,"bbox":[%.2f,%.2f,%.2f,%.2f],"area":%.2f,"iscrowd":0)",
                            box->x1, box->y1, box->width(), box->height(), area);
    }
    absl::StrAppendFormat(&text, R"(,"score":%.5f)", record.confidence.value_or(1));
    if (record.track_id) AddMember(text, "track_id", absl::StrCat(*record.track_id));
    AddMember(text, "segmentation",
              record.mask && !polygons_ ? RunLengthsText(record) : PolygonsText(record));
    AddMember(text, "keypoints", KeypointsText(record));
    if (!record.keypoints.empty())
      AddMember(text, "num_keypoints", absl::StrCat(record.keypoints.size()));
    AddMember(text, "xywhr", RotatedBoxText(record));
    AddMember(text, "gaze", GazeText(record));
    if (record.text) AddMember(text, "text", JsonText(*record.text));
    return text + "}";
  }

  std::string FileName(const Source& source) const {
    if (!source.is_file()) return DisplayName(source.location);
    const fs::path path = fs::absolute(source.location).lexically_normal();
    return root_.empty() ? path : path.lexically_relative(root_);
  }

  AtomicFile file_, annotations_;
  const fs::path root_;
  const bool polygons_;
  int64_t image_id_ = 0, annotation_id_ = 0;
};

absl::StatusOr<AtomicFile> FileStartingWith(const fs::path& path, std::string_view text) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LY_RETURN_IF_ERROR(file.Append(text));
  return file;
}

}  // namespace

// Spreadsheets run a cell that starts like a formula, quoted or not, unless an apostrophe leads.
std::string CsvText(std::string_view text) {
  const bool like_a_formula = text.find_first_of("=+-@\t\r") == 0;
  return absl::StrCat(like_a_formula ? "\"'" : "\"",
                      absl::StrReplaceAll(AsUtf8(text), {{"\"", "\"\""}}), "\"");
}

std::string TimestampCell(const Frame& frame) {
  return frame.live ? absl::StrFormat("%.3f", frame.timestamp) : "";
}

NewSink NewRowTable(const fs::path& path, std::string_view header, RowTable::Rows rows,
                    bool sees_ends) {
  LY_ASSIGN_OR_RETURN(AtomicFile file, FileStartingWith(path, header));
  return std::make_unique<RowTable>(std::move(file), std::move(rows), sees_ends);
}

NewSink NewCsvTable(const fs::path& path, CsvColumns columns) {
  const std::string header =
      absl::StrCat("path,frame_index,time,class_id,class,confidence,x1,y1,x2,y2",
                   columns.track_id ? ",track_id" : "", columns.details ? kDetailColumns : "",
                   columns.stream ? ",stream,timestamp" : "", "\n");
  return NewRowTable(path, header, std::bind_front(CsvRows, columns));
}

NewSink NewCocoTable(const fs::path& path, const fs::path& root, std::span<const std::string> names,
                     bool polygons) {
  std::string start = R"({"info":{},"categories":[)";
  for (size_t id = 0; id < names.size(); ++id) {
    absl::StrAppendFormat(&start, R"(%s{"id":%d,"name":%s})", id == 0 ? "" : ",", id,
                          JsonText(names[id]));
  }
  LY_ASSIGN_OR_RETURN(AtomicFile file, FileStartingWith(path, start + "],\n\"images\":["));
  LY_ASSIGN_OR_RETURN(AtomicFile annotations, AtomicFile::Create(path));
  return std::make_unique<CocoTable>(std::move(file), std::move(annotations), root, polygons);
}

NewSink NewMotTable(const fs::path& path) { return NewRowTable(path, "", MotRows); }

}  // namespace libreyolo
