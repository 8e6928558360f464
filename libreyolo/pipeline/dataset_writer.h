// Saves predictions as a dataset that `train` and `val` take as it is.
#ifndef LIBREYOLO_PIPELINE_DATASET_WRITER_H_
#define LIBREYOLO_PIPELINE_DATASET_WRITER_H_

#include <atomic>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/inputs_guard.h"
#include "libreyolo/pipeline/sources.h"

namespace libreyolo {

struct DatasetOptions {
  TaskId task = TaskId::kDetect;  // One that finds boxes, or classify.
  std::string model;              // Named in data.yaml as what made the labels.
};

// A fifth of the images, and every fifth second of a video, become the split "val". An image file
// gets a link, and any other frame a picture of its own.
class DatasetWriter {
 public:
  DatasetWriter(DatasetOptions options, std::filesystem::path folder, std::string extension,
                const Sources& sources, std::vector<std::string> names);

  // Fails with FailedPrecondition if the folder holds a dataset, whose labels may be corrected
  // ones.
  absl::Status CheckIsNew() const;
  // Call it before anything is drawn on the frame. Thread-safe.
  absl::Status Save(const Frame& frame);
  // Writes data.yaml, unless no frame was saved.
  absl::Status Finish() const;

 private:
  absl::Status SaveImage(const Frame& frame, const std::filesystem::path& stem) const;

  const DatasetOptions options_;
  const std::filesystem::path folder_;
  const std::string extension_;
  const std::vector<std::string> names_;
  const InputsGuard guard_;
  std::set<std::string> held_out_;  // The stems of the images in "val".
  std::atomic<bool> has_train_ = false, has_val_ = false;
  std::atomic<size_t> keypoints_ = 0;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_DATASET_WRITER_H_
