// Reads, predicts and writes at the same time, with a bounded number of frames in between.
#ifndef LIBREYOLO_PIPELINE_PIPELINE_H_
#define LIBREYOLO_PIPELINE_PIPELINE_H_

#include <atomic>
#include <functional>
#include <span>

#include "absl/status/status.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/read_frames.h"
#include "libreyolo/pipeline/sources.h"

namespace libreyolo {

// Each frame passes these in turn. One without an image skips `predict` and `save`.
struct Stages {
  // In order, on the caller's thread. Gets the frames that are ready, so a slow source never waits
  // for a batch to fill.
  std::function<absl::Status(std::span<Frame* const>)> predict;
  // In order, on the same thread.
  std::function<void(Frame&)> follow;
  // In any order, on several threads. Like `predict`, it may give a frame an error to skip it.
  std::function<absl::Status(Frame&)> save;
  // In order, on one thread.
  std::function<absl::Status(Frame&)> report;
};

struct PipelineOptions {
  FrameOptions frames;
  int batch = 1;
  int io_threads = 1;  // For decoding, and as many for saving.
};

// Ends at the first error of a stage, and returns it. Once `stop` is set, nothing more is
// predicted, but what was predicted is still saved and reported.
absl::Status RunPipeline(const Sources& sources, const PipelineOptions& options,
                         const Stages& stages, const std::atomic<bool>& stop);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_PIPELINE_H_
