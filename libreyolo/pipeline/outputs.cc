#include "libreyolo/pipeline/outputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/io/npy.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/pipeline/follower.h"
#include "libreyolo/pipeline/label_text.h"
#include "libreyolo/pipeline/overlay.h"
#include "libreyolo/pipeline/records.h"
#include "libreyolo/pipeline/track_tables.h"
#include "libreyolo/tasks/detect/draw.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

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

absl::Status AddToAll(const Frame& frame, std::vector<std::unique_ptr<FrameSink>>& sinks) {
  for (auto sink = sinks.begin(); sink != sinks.end(); ++sink) {
    if (absl::Status status = frame.ends_clip ? (*sink)->EndClip(frame) : (*sink)->Add(frame);
        !status.ok()) {
      sinks.erase(sink);  // It may end in half a row, so it must not get its name.
      return status;
    }
  }
  return absl::OkStatus();
}

template <class Value>
absl::Status WriteMap(const fs::path& path, const PixelMap<Value>& map, DType type) {
  if (map.empty()) return absl::OkStatus();
  Shape shape = {map.size.height, map.size.width};
  if (map.channels > 1) shape.push_back(map.channels);
  const Tensor tensor = Tensor::Uninitialized(type, shape);
  std::ranges::copy(std::as_bytes(std::span(map.values)), tensor.bytes().begin());
  return WriteNpy(path, tensor);
}

// Results hold at most one of these.
absl::Status WriteArray(const fs::path& path, const Results& results) {
  LY_RETURN_IF_ERROR(WriteMap(path, results.map, DType::kFloat32));
  LY_RETURN_IF_ERROR(WriteMap(path, results.class_map, DType::kInt32));
  LY_RETURN_IF_ERROR(WriteMap(path, results.segment_map, DType::kInt32));
  const std::vector<float>& embedding = results.embedding;
  LY_RETURN_IF_ERROR(
      WriteMap(path, PixelMap<float>{{1, static_cast<int>(embedding.size())}, 1, embedding},
               DType::kFloat32));
  return WriteMap(path, results.restored, DType::kUInt8);
}

}  // namespace

absl::Status Outputs::Open(const Sources& sources, const std::string& sequence,
                           const std::vector<std::string>& names) {
  if (!options_.any()) return absl::OkStatus();
  guard_ = InputsGuard(sources);
  std::error_code missing;
  const bool folder_is_root =
      options_.file.empty() && fs::equivalent(options_.folder / ".", sources.root, missing);
  if (!sequence.empty()) LY_RETURN_IF_ERROR(CheckClip(sequence));
  for (const Source& source : sources.items) {
    if (source.kind == Source::Kind::kVideo) {
      LY_RETURN_IF_ERROR(CheckClip(source.stem));
    } else if (options_.labels) {
      LY_RETURN_IF_ERROR(CheckLabel(LabelPath(source.stem), source));
    }
    if (options_.annotated && sequence.empty())
      LY_RETURN_IF_ERROR(CheckAnnotated(source, folder_is_root));
  }
  if (options_.dataset) {
    dataset_ = std::make_unique<DatasetWriter>(*options_.dataset, options_.folder,
                                               options_.image_extension, sources, names);
    if (!options_.overwrite_labels) LY_RETURN_IF_ERROR(dataset_->CheckIsNew());
  }
  live_sources_ = std::max<int64_t>(std::ranges::count_if(sources.items, &Source::may_be_live), 1);
  return OpenTables(sources, names);
}

absl::Status Outputs::OpenTables(const Sources& sources, const std::vector<std::string>& names) {
  const auto open = [&](bool wanted, std::string_view stem, std::string_view extension,
                        auto create) -> absl::Status {
    if (!wanted) return absl::OkStatus();
    const fs::path path = options_.folder / absl::StrCat(stem, options_.table_suffix, extension);
    LY_RETURN_IF_ERROR(guard_.Check(path));
    return Keep(create(path), run_sinks_);
  };
  const CsvColumns columns = {options_.tracking, !options_.boxes_only,
                              std::ranges::any_of(sources.items, &Source::may_be_live)};
  LY_RETURN_IF_ERROR(open(options_.csv, "predictions", ".csv",
                          [&](const fs::path& path) { return NewCsvTable(path, columns); }));
  // Beside annotated pictures, a relative name would lead to those.
  const fs::path root = options_.annotated ? fs::path() : sources.root;
  LY_RETURN_IF_ERROR(open(options_.coco, "predictions", ".json", [&](const fs::path& path) {
    return NewCocoTable(path, root, names, options_.polygons);
  }));
  // Who names one video file expects no table to appear beside it unasked.
  const bool tracks = options_.tracking && (options_.file.empty() || options_.csv ||
                                            options_.counting || options_.best_crops);
  LY_RETURN_IF_ERROR(open(tracks, "tracks", ".csv", [&](const fs::path& path) {
    return NewTrackTable(path, options_.image_extension, guard_);
  }));
  return open(options_.counting, "events", ".csv", NewEventTable);
}

absl::Status Outputs::Save(Frame& frame) const {
  if (dataset_) LY_RETURN_IF_ERROR(dataset_->Save(frame));
  LY_RETURN_IF_ERROR(SaveMap(frame));
  if (options_.labels) {
    const fs::path path = LabelPath(frame.stem);
    LY_RETURN_IF_ERROR(CheckLabel(path, *frame.source));
    LY_RETURN_IF_ERROR(
        WriteFile(path, LabelText(frame, options_.label_confidences, options_.polygons)));
  }
  if (options_.crops) LY_RETURN_IF_ERROR(SaveCrops(frame));
  if (!options_.annotated) return absl::OkStatus();
  if (options_.tiled && frame.clip.empty() && options_.file.empty()) {
    const std::vector<Rect> tiles = TilesOf(frame.image.size(), options_.tiled->tiling);
    if (tiles.size() > 1) return SaveTiled(frame, tiles);
  }
  DrawFrame(frame, options_.style);
  return frame.clip.empty() ? WriteImage(AnnotatedPath(frame.stem, false), frame.image)
                            : absl::OkStatus();
}

absl::Status Outputs::Add(const Frame& frame) {
  LY_RETURN_IF_ERROR(AddToAll(frame, run_sinks_));
  if (frame.clip.empty()) return absl::OkStatus();
  if (frame.ends_clip) {
    const auto ended = clip_sinks_.extract(frame.clip);
    return ended ? FinishAll(ended.mapped()) : absl::OkStatus();
  }
  const auto [clip, is_new] = clip_sinks_.try_emplace(frame.clip);
  if (is_new) LY_RETURN_IF_ERROR(StartClip(frame, clip->second));
  return AddToAll(frame, clip->second);
}

absl::Status Outputs::Finish() {
  absl::Status status;
  for (auto& [clip, sinks] : clip_sinks_) status.Update(FinishAll(sinks));
  status.Update(FinishAll(run_sinks_));
  if (dataset_) status.Update(dataset_->Finish());
  return status;
}

fs::path Outputs::AnnotatedPath(const std::string& stem, bool video) const {
  if (!options_.file.empty()) return options_.file;
  return options_.folder / (stem + (video ? ".mp4" : options_.image_extension));
}

fs::path Outputs::LabelPath(const std::string& stem) const {
  return options_.folder / "labels" / (stem + ".txt");
}

// A dataset's labels lie in labels/ beside images/, or beside their images.
absl::Status Outputs::CheckLabel(const fs::path& label, const Source& source) const {
  std::error_code missing;
  if (!fs::exists(label, missing)) return absl::OkStatus();
  const bool of_a_dataset =
      fs::is_directory(options_.folder / "images", missing) ||
      fs::is_directory(options_.folder / "Images", missing) ||
      fs::equivalent(label, fs::path(source.location).replace_extension(".txt"), missing);
  if (of_a_dataset && !options_.overwrite_labels) {
    return WouldReplace(label, "is a label of a dataset",
                        "Save to another folder, or give overwrite_labels=true.");
  }
  return guard_.Check(label);
}

absl::Status Outputs::CheckClip(const std::string& clip) const {
  if (options_.annotated) LY_RETURN_IF_ERROR(guard_.Check(AnnotatedPath(clip, true)));
  return options_.mot ? guard_.Check(options_.folder / (clip + ".txt")) : absl::OkStatus();
}

absl::Status Outputs::CheckAnnotated(const Source& source, bool folder_is_root) const {
  const fs::path path = AnnotatedPath(source.stem, source.kind == Source::Kind::kVideo);
  // In the sources' own folder, x.png would also replace an x.jpg that is not one of them.
  if (std::error_code missing; folder_is_root && fs::exists(path, missing))
    return WouldReplace(path, "lies among the sources");
  return guard_.Check(path);
}

absl::Status Outputs::SaveCrops(const Frame& frame) const {
  for (size_t i = 0; i < frame.results.detections.size(); ++i) {
    const Detection& detection = frame.results.detections[i];
    const Image crop = CropAround(detection.box, frame.image);
    if (crop.width() == 0) continue;
    const std::string name = absl::StrCat(
        frame.stem, "_", frame.track_ids.empty() ? static_cast<int64_t>(i) : frame.track_ids[i],
        options_.image_extension);
    const fs::path path =
        options_.folder / "crops" / SafeFileName(frame.results.name(detection)) / name;
    LY_RETURN_IF_ERROR(guard_.Check(path));
    LY_RETURN_IF_ERROR(WriteImage(path, crop));
  }
  return absl::OkStatus();
}

// Neither a picture nor a row can hold a map's values, so they get a file of their own.
absl::Status Outputs::SaveMap(Frame& frame) const {
  const bool dense = HasDenseMap(frame.results);
  const bool for_rows = dense && (options_.labels || options_.csv || options_.coco);
  const bool for_picture =
      options_.annotated && frame.clip.empty() && (dense || !frame.results.embedding.empty());
  if (!for_rows && !for_picture) return absl::OkStatus();
  const std::string stem =
      options_.file.empty() || !frame.clip.empty() ? frame.stem : options_.file.stem().string();
  if (dense) frame.map_file = stem + ".npy";
  return WriteArray(options_.folder / (stem + ".npy"), frame.results);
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
  DrawFrame(frame, options_.style);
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

absl::Status Outputs::StartClip(const Frame& frame, Sinks& sinks) const {
  LY_RETURN_IF_ERROR(CheckClip(frame.clip));
  if (options_.annotated) {
    const fs::path path = AnnotatedPath(frame.clip, true);
    const Recording share = {options_.recording.segment_seconds,
                             options_.recording.most_bytes / live_sources_, !options_.file.empty()};
    LY_RETURN_IF_ERROR(
        Keep(frame.live ? NewVideoSegments(path, share) : NewVideoFile(path), sinks));
  }
  return options_.mot ? Keep(NewMotTable(options_.folder / (frame.clip + ".txt")), sinks)
                      : absl::OkStatus();
}

}  // namespace libreyolo
