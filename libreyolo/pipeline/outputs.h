// The files that a run of predictions writes.
#ifndef LIBREYOLO_PIPELINE_OUTPUTS_H_
#define LIBREYOLO_PIPELINE_OUTPUTS_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/pipeline/dataset_writer.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/inputs_guard.h"
#include "libreyolo/pipeline/tables.h"
#include "libreyolo/pipeline/video_sinks.h"
#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/detect/tiles.h"

namespace libreyolo {

// What the folder of a tiled image records about the run.
struct TiledRun {
  Tiling tiling;
  std::string family, size;
  PredictOptions options;
};

struct OutputOptions {
  std::filesystem::path folder;
  // If not empty, the path of the one annotated image or video.
  std::filesystem::path file;
  std::string image_extension = ".jpg";
  std::string table_suffix;  // Ends the name of each table of the whole run.
  DrawStyle style;
  Recording recording;  // For all live sources together.

  bool annotated = false;
  bool labels = false;
  bool label_confidences = false;
  bool polygons = false;          // Masks as polygons, in labels and in the COCO file.
  bool overwrite_labels = false;  // Even those of a dataset.
  bool crops = false;
  bool csv = false;
  bool coco = false;
  bool mot = false;         // Requires tracking.
  bool tracking = false;    // Any other output then brings the table of tracks with it.
  bool counting = false;    // Requires tracking, and gives the table of events.
  bool best_crops = false;  // Requires tracking.
  bool boxes_only = true;   // Whether the task is detection.
  std::optional<TiledRun> tiled;
  std::optional<DatasetOptions> dataset;

  bool any() const {
    return annotated || labels || crops || csv || coco || mot || counting || best_crops || dataset;
  }
};

class Outputs {
 public:
  explicit Outputs(OutputOptions options) : options_(std::move(options)) {}

  // Starts the tables. Fails with FailedPrecondition if an output would replace a source or a
  // dataset's label. Outputs whose names are not known yet fail so when they are saved. `sequence`
  // is as in FrameOptions.
  absl::Status Open(const Sources& sources, const std::string& sequence,
                    const std::vector<std::string>& names);

  // Writes the files of this frame alone, and draws on its image. Thread-safe.
  absl::Status Save(Frame& frame) const;
  // Takes each clip's frames in order, after Save, and then any end of the clip.
  absl::Status Add(const Frame& frame);
  // Completes the tables and the video with what they have, even after an error elsewhere.
  absl::Status Finish();

 private:
  std::filesystem::path AnnotatedPath(const std::string& stem, bool video) const;
  std::filesystem::path LabelPath(const std::string& stem) const;
  absl::Status CheckLabel(const std::filesystem::path& label, const Source& source) const;
  absl::Status CheckClip(const std::string& clip) const;
  absl::Status CheckAnnotated(const Source& source, bool folder_is_root) const;
  absl::Status SaveCrops(const Frame& frame) const;
  absl::Status SaveMap(Frame& frame) const;
  absl::Status SaveTiled(Frame& frame, const std::vector<Rect>& tiles) const;

  using Sinks = std::vector<std::unique_ptr<FrameSink>>;

  absl::Status OpenTables(const Sources& sources, const std::vector<std::string>& names);
  absl::Status StartClip(const Frame& frame, Sinks& sinks) const;

  const OutputOptions options_;
  InputsGuard guard_;
  std::unique_ptr<DatasetWriter> dataset_;
  int64_t live_sources_ = 1;
  Sinks run_sinks_;
  std::map<std::string, Sinks> clip_sinks_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_OUTPUTS_H_
