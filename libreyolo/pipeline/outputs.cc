#include "libreyolo/pipeline/outputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/shapes.h"
#include "libreyolo/tasks/tasks.h"
#include "libreyolo/video/writer.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

class VideoSink final : public FrameSink {
 public:
  static NewSink Create(const fs::path& path, const Frame& first) {
    if (ExtensionOf(path.native()) != ".mp4") {
      return absl::InvalidArgumentError(path.string() + ": the name of a video must end in .mp4.");
    }
    auto sink = std::make_unique<VideoSink>();
    LY_ASSIGN_OR_RETURN(sink->writer_, VideoWriter::Create(path, first.image.size(), first.fps));
    sink->start_ = first.seconds;
    return sink;
  }

  absl::Status Add(const Frame& frame) override {
    return writer_->Add(frame.image, frame.seconds - start_);
  }
  absl::Status Finish() override { return writer_->Finish(); }

 private:
  std::unique_ptr<VideoWriter> writer_;
  double start_ = 0;
};

absl::Status Keep(NewSink sink, std::vector<std::unique_ptr<FrameSink>>& sinks) {
  LY_RETURN_IF_ERROR(sink.status());
  sinks.push_back(*std::move(sink));
  return absl::OkStatus();
}

absl::Status FinishAll(std::vector<std::unique_ptr<FrameSink>>& sinks) {
  absl::Status status;
  for (const auto& sink : std::exchange(sinks, {})) status.Update(sink->Finish());
  return status;
}

std::string YoloLabels(const Frame& frame, bool with_confidences) {
  const double width = frame.image.width(), height = frame.image.height();
  std::string rows;
  for (size_t i = 0; const auto& [box, confidence, class_id] : frame.results.detections) {
    const auto add = [&](double x, double y) {
      absl::StrAppendFormat(&rows, " %.6f %.6f", x / width, y / height);
    };
    absl::StrAppend(&rows, class_id);
    if (frame.results.rotated_boxes.empty()) {
      add((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2);
      add(box.width(), box.height());
    } else {
      for (const auto [x, y] : CornersOf(frame.results.rotated_boxes[i])) add(x, y);
    }
    for (size_t k = 0; !frame.results.keypoints.empty() && k < frame.results.keypoints[i].size();
         ++k) {
      const Keypoint& point = frame.results.keypoints[i][k];
      add(point.x, point.y);
      absl::StrAppendFormat(&rows, " %.4f", point.confidence);
    }
    if (with_confidences) absl::StrAppendFormat(&rows, " %.4f", confidence);
    if (!frame.track_ids.empty()) absl::StrAppend(&rows, " ", frame.track_ids[i]);
    rows += '\n';
    ++i;
  }
  return rows;
}

absl::Status SaveCrops(const Frame& frame, const fs::path& folder, std::string_view extension) {
  for (size_t i = 0; i < frame.results.detections.size(); ++i) {
    const Detection& detection = frame.results.detections[i];
    const Rect box = RectAround(detection.box);
    const Rect inside = {std::max(box.left, 0), std::max(box.top, 0),
                         std::min(box.right, frame.image.width()),
                         std::min(box.bottom, frame.image.height())};
    if (inside.left >= inside.right || inside.top >= inside.bottom) continue;
    const std::string name = absl::StrCat(
        frame.stem, "_", frame.track_ids.empty() ? static_cast<int64_t>(i) : frame.track_ids[i],
        extension);
    LY_RETURN_IF_ERROR(WriteImage(folder / SafeFileName(frame.results.name(detection)) / name,
                                  Crop(frame.image, inside)));
  }
  return absl::OkStatus();
}

// NumPy's format 1.0, whose header is padded to a multiple of 64 bytes.
template <class Value>
absl::Status WriteNpy(const fs::path& stem, const PixelMap<Value>& map, std::string_view type) {
  if (map.empty()) return absl::OkStatus();
  const std::string header = absl::StrFormat(
      "{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d%s), }", type, map.size.height,
      map.size.width, map.channels > 1 ? absl::StrCat(", ", map.channels) : "");
  return WriteFile(
      stem.string() + ".npy",
      absl::StrCat(std::string_view("\x93NUMPY\1\0\x76\0", 10), absl::StrFormat("%-117s\n", header),
                   std::string_view(reinterpret_cast<const char*>(map.values.data()),
                                    map.values.size() * sizeof(Value))));
}

// A picture loses precision, so the values are saved beside it.
absl::Status SaveMaps(const Frame& frame, const fs::path& stem) {
  if (!frame.clip.empty()) return absl::OkStatus();
  LY_RETURN_IF_ERROR(WriteNpy(stem, frame.results.map, "<f4"));
  LY_RETURN_IF_ERROR(WriteNpy(stem, frame.results.class_map, "<i4"));
  LY_RETURN_IF_ERROR(WriteNpy(stem, frame.results.segment_map, "<i4"));
  const std::vector<float>& embedding = frame.results.embedding;
  LY_RETURN_IF_ERROR(WriteNpy(
      stem, PixelMap<float>{{1, static_cast<int>(embedding.size())}, 1, embedding}, "<f4"));
  return WriteNpy(stem, frame.results.restored, "|u1");
}

}  // namespace

absl::Status Outputs::Open(const Sources& sources, const std::vector<std::string>& names) {
  if (options_.annotated && !sources.root.empty()) {
    // There x.png would replace an x.jpg that is not among the sources, so the folder is refused.
    std::error_code missing;
    const bool among_sources =
        options_.file.empty() && fs::equivalent(options_.folder, sources.root, missing);
    for (const Source& source : sources.items) {
      const fs::path path = AnnotatedPath(source.stem, source.kind == Source::Kind::kVideo);
      if (among_sources ? fs::exists(path, missing)
                        : fs::equivalent(path, source.location, missing)) {
        return absl::FailedPreconditionError(
            absl::StrCat(path.string(),
                         ": the output would replace this file, which lies among the sources. Save "
                         "to another folder."));
      }
    }
  }
  const std::string table = options_.folder / options_.table_stem;
  if (options_.csv)
    LY_RETURN_IF_ERROR(Keep(NewCsvTable(table + ".csv", options_.tracking), run_sinks_));
  if (options_.coco)
    LY_RETURN_IF_ERROR(Keep(NewCocoTable(table + ".json", sources.root, names), run_sinks_));
  return absl::OkStatus();
}

absl::Status Outputs::Save(Frame& frame) const {
  if (options_.labels) {
    LY_RETURN_IF_ERROR(WriteFile(options_.folder / "labels" / (frame.stem + ".txt"),
                                 YoloLabels(frame, options_.label_confidences)));
  }
  if (options_.crops)
    LY_RETURN_IF_ERROR(SaveCrops(frame, options_.folder / "crops", options_.image_extension));
  if (!options_.annotated) return absl::OkStatus();
  if (options_.tiled && frame.clip.empty() && options_.file.empty()) {
    const std::vector<Rect> tiles = TilesOf(frame.image.size(), options_.tiled->tiling);
    if (tiles.size() > 1) return SaveTiled(frame, tiles);
  }
  LY_RETURN_IF_ERROR(SaveMaps(frame, options_.file.empty() || !frame.clip.empty()
                                         ? options_.folder / frame.stem
                                         : fs::path(options_.file).replace_extension()));
  DrawResults(frame.results, frame.image, frame.track_ids);
  return frame.clip.empty() ? WriteImage(AnnotatedPath(frame.stem, false), frame.image)
                            : absl::OkStatus();
}

absl::Status Outputs::Add(const Frame& frame) {
  if (frame.clip != clip_) LY_RETURN_IF_ERROR(StartClip(frame));
  for (Sinks* sinks : {&run_sinks_, &clip_sinks_}) {
    for (auto sink = sinks->begin(); sink != sinks->end(); ++sink) {
      if (absl::Status status = (*sink)->Add(frame); !status.ok()) {
        sinks->erase(sink);  // It may end in half a row, so it must not get its name.
        return status;
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Outputs::Finish() {
  absl::Status status = FinishAll(clip_sinks_);
  status.Update(FinishAll(run_sinks_));
  return status;
}

fs::path Outputs::AnnotatedPath(const std::string& stem, bool video) const {
  if (!options_.file.empty()) return options_.file;
  return options_.folder / (stem + (video ? ".mp4" : options_.image_extension));
}

absl::Status Outputs::SaveTiled(Frame& frame, const std::vector<Rect>& tiles) const {
  const TiledRun& run = *options_.tiled;
  const std::string& extension = options_.image_extension;
  const fs::path folder =
      options_.folder /
      absl::StrCat(frame.stem, "_", run.family, "_", run.size, "_",
                   absl::FormatTime("%Y%m%d_%H%M%S_%E6f", absl::Now(), absl::LocalTimeZone()));
  Image grid = Image::CopyOf(frame.image);
  std::vector<LabelledBox> outlines;
  for (int i = 0; const Rect& tile : tiles) {
    LY_RETURN_IF_ERROR(WriteImage(folder / absl::StrFormat("tiles/tile_%03d%s", i, extension),
                                  Crop(frame.image, tile)));
    const Box box = {static_cast<float>(tile.left), static_cast<float>(tile.top),
                     static_cast<float>(tile.right), static_cast<float>(tile.bottom)};
    outlines.push_back({box, "", PaletteColour(i++)});
  }
  DrawBoxes(outlines, grid);
  LY_RETURN_IF_ERROR(WriteImage(folder / ("grid_visualization" + extension), grid));
  DrawDetections(frame.results, frame.image);
  LY_RETURN_IF_ERROR(WriteImage(folder / ("final_image" + extension), frame.image));
  return WriteFile(
      folder / "metadata.json",
      absl::StrFormat(
          R"({"model":%s,"size":%s,"image_source":%s,"original_size":[%d,%d],"num_tiles":%d,)"
          R"("tile_size":%d,"overlap_ratio":%g,"num_detections":%d,"conf":%g,"iou":%g})"
          "\n",
          JsonText(run.family), JsonText(run.size), JsonText(DisplayName(frame.source->location)),
          grid.width(), grid.height(), tiles.size(), run.tiling.side, run.tiling.overlap_ratio,
          frame.results.detections.size(), run.options.conf, run.options.iou));
}

absl::Status Outputs::StartClip(const Frame& frame) {
  LY_RETURN_IF_ERROR(FinishAll(clip_sinks_));
  clip_ = frame.clip;
  if (clip_.empty()) return absl::OkStatus();
  if (options_.annotated)
    LY_RETURN_IF_ERROR(Keep(VideoSink::Create(AnnotatedPath(clip_, true), frame), clip_sinks_));
  if (options_.mot)
    LY_RETURN_IF_ERROR(Keep(NewMotTable(options_.folder / (clip_ + ".txt")), clip_sinks_));
  return absl::OkStatus();
}

}  // namespace libreyolo
