// The files that a run of predictions writes.
#ifndef LIBREYOLO_PIPELINE_OUTPUTS_H_
#define LIBREYOLO_PIPELINE_OUTPUTS_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/tables.h"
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
  std::string table_stem = "predictions";

  bool annotated = false;
  bool labels = false;
  bool label_confidences = false;
  bool crops = false;
  bool csv = false;
  bool coco = false;
  bool mot = false;  // Requires tracking.
  bool tracking = false;
  std::optional<TiledRun> tiled;

  bool any() const { return annotated || labels || crops || csv || coco || mot; }
};

class Outputs {
 public:
  explicit Outputs(OutputOptions options) : options_(std::move(options)) {}

  // Starts the tables. Fails with FailedPrecondition if an output would replace a source.
  absl::Status Open(const Sources& sources, const std::vector<std::string>& names);

  // Writes the files of this frame alone, and draws on its image. Thread-safe.
  absl::Status Save(Frame& frame) const;
  // Takes frames in order, after Save.
  absl::Status Add(const Frame& frame);
  // Completes the tables and the video with what they have, even after an error elsewhere.
  absl::Status Finish();

 private:
  std::filesystem::path AnnotatedPath(const std::string& stem, bool video) const;
  absl::Status SaveTiled(Frame& frame, const std::vector<Rect>& tiles) const;
  absl::Status StartClip(const Frame& frame);

  using Sinks = std::vector<std::unique_ptr<FrameSink>>;

  const OutputOptions options_;
  Sinks run_sinks_, clip_sinks_;
  std::string clip_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_OUTPUTS_H_
