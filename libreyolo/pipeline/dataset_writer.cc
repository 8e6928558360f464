#include "libreyolo/pipeline/dataset_writer.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/pipeline/label_text.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

constexpr int kHeldOutEvery = 5;

// Unlike those of LabelText, these rows stay inside the image, and a keypoint has a visibility in
// the place of its confidence. Empty for an object that has no area there.
std::string DatasetRow(const Results& results, size_t index) {
  const ImageSize size = results.original_size;
  const auto unit = [&](Point p) {
    return Point{std::clamp(p.x / size.width, 0.0, 1.0), std::clamp(p.y / size.height, 0.0, 1.0)};
  };
  const Box& box = results.detections[index].box;
  std::vector<Point> points = {{box.x1, box.y1}, {box.x2, box.y2}};
  if (!results.masks.empty()) points = OnePolygon(results.masks[index]);
  if (!results.rotated_boxes.empty()) {
    const Corners corners = CornersOf(results.rotated_boxes[index]);
    points = {corners.begin(), corners.end()};
  }
  if (points.empty()) return "";
  for (Point& point : points) point = unit(point);
  const Box bounds = BoundsOf(points);
  if (std::min(bounds.width(), bounds.height()) < 1e-5) return "";
  if (points.size() == 2)
    points = {{(bounds.x1 + bounds.x2) / 2, (bounds.y1 + bounds.y2) / 2},
              {bounds.width(), bounds.height()}};

  std::string row = absl::StrCat(results.detections[index].class_id);
  for (const auto [x, y] : points) absl::StrAppendFormat(&row, " %.6f %.6f", x, y);
  for (size_t i = 0; !results.keypoints.empty() && i < results.keypoints[index].size(); ++i) {
    const Keypoint& keypoint = results.keypoints[index][i];
    const auto [x, y] = unit({keypoint.x, keypoint.y});
    const bool seen = keypoint.confidence >= 0.5f && std::min(x, y) > 0 && std::max(x, y) < 1;
    row += seen ? absl::StrFormat(" %.6f %.6f 2", x, y) : " 0 0 0";
  }
  return row + "\n";
}

}  // namespace

DatasetWriter::DatasetWriter(DatasetOptions options, std::filesystem::path folder,
                             std::string extension, const Sources& sources,
                             std::vector<std::string> names)
    : options_(std::move(options)),
      folder_(std::move(folder)),
      extension_(std::move(extension)),
      names_(std::move(names)),
      guard_(sources) {
  for (size_t i = 1; i < sources.items.size(); i += kHeldOutEvery)
    held_out_.insert(sources.items[i].stem);
}

absl::Status DatasetWriter::CheckIsNew() const {
  for (const char* name : {"data.yaml", "labels/train", "labels/val", "train", "val"}) {
    if (std::error_code absent; exists(folder_ / name, absent))
      return WouldReplace(folder_ / name, "is part of a dataset",
                          "Save to another folder, or give overwrite_labels=true.");
  }
  return absl::OkStatus();
}

absl::Status DatasetWriter::Save(const Frame& frame) {
  // Neighbouring frames are nearly alike, so they stay in one split.
  const bool held_out = frame.clip.empty()
                            ? held_out_.contains(frame.stem)
                            : static_cast<int64_t>(frame.seconds) % kHeldOutEvery == 1;
  const char* split = held_out ? "val" : "train";
  const Results& results = frame.results;
  if (options_.task == TaskId::kClassify) {
    const auto best =
        std::ranges::max_element(results.probabilities) - results.probabilities.begin();
    // A classifier's class is the name of the folder that an image is directly in.
    const std::filesystem::path stem = frame.stem;
    LY_RETURN_IF_ERROR(SaveImage(frame, folder_ / split / stem.parent_path() /
                                            SafeFileName(names_[best]) / stem.filename()));
  } else {
    std::string rows;
    for (size_t i = 0; i < results.detections.size(); ++i) rows += DatasetRow(results, i);
    if (!results.keypoints.empty()) keypoints_ = results.keypoints[0].size();
    const std::filesystem::path labels = folder_ / "labels" / split / (frame.stem + ".txt");
    LY_RETURN_IF_ERROR(guard_.Check(labels));
    LY_RETURN_IF_ERROR(SaveImage(frame, folder_ / "images" / split / frame.stem));
    LY_RETURN_IF_ERROR(WriteFile(labels, rows));
  }
  (held_out ? has_val_ : has_train_) = true;
  return absl::OkStatus();
}

absl::Status DatasetWriter::SaveImage(const Frame& frame, const std::filesystem::path& stem) const {
  namespace fs = std::filesystem;
  const Source& source = *frame.source;
  const bool links =
      source.kind == Source::Kind::kImage && source.is_file() && HasImageExtension(source.location);
  const fs::path path =
      stem.string() + (links ? fs::path(source.location).extension().string() : extension_);
  std::error_code error;
  if (links && fs::equivalent(path, source.location, error)) return absl::OkStatus();
  LY_RETURN_IF_ERROR(guard_.Check(path));
  if (fs::is_symlink(path, error))
    fs::remove(path, error);  // Or a picture would be written through it.
  if (!links) return WriteImage(path, frame.image);
  fs::create_directories(path.parent_path(), error);
  return symlink(fs::absolute(source.location).c_str(), path.c_str()) == 0
             ? absl::OkStatus()
             : FileError(path, "make this link");
}

absl::Status DatasetWriter::Finish() const {
  if (!has_train_ && !has_val_) return absl::OkStatus();
  if (!has_train_ || !has_val_)
    Warn(
        "There are too few images for two splits, so the dataset validates on those that it trains "
        "on.");
  const std::string under = options_.task == TaskId::kClassify ? "" : "images/";
  std::string yaml = absl::StrCat(
      "# This dataset is model-labelled. No person has checked its labels.\nlabelled_by_model: ",
      JsonText(options_.model), "\ntrain: ", under, has_train_ ? "train" : "val", "\nval: ", under,
      has_val_ ? "val" : "train", "\n");
  if (keypoints_ > 0) absl::StrAppend(&yaml, "kpt_shape: [", keypoints_.load(), ", 3]\n");
  yaml += "names:\n";
  for (size_t id = 0; id < names_.size(); ++id)
    absl::StrAppend(&yaml, "  ", id, ": ", JsonText(names_[id]), "\n");
  return WriteFile(folder_ / "data.yaml", yaml);
}

}  // namespace libreyolo
