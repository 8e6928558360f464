// Examines a dataset for what would spoil a training or its scores.
#ifndef LIBREYOLO_DOCTOR_DOCTOR_H_
#define LIBREYOLO_DOCTOR_DOCTOR_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/doctor/mistakes.h"
#include "libreyolo/model.h"

namespace libreyolo::doctor {

struct ClassCount {
  int64_t objects = 0, images = 0;
  std::array<int64_t, 3> by_size = {};  // Under 32x32 pixels, under 96x96, and the rest.
};

struct SplitReport {
  std::string name;
  int64_t images = 0;
  ImageSize smallest, largest;      // By their areas.
  std::vector<ClassCount> classes;  // By id.
  std::vector<std::string> images_without_labels, labels_without_images;
};

struct ImageOfSplit {
  std::string split, path;
};

struct Suspect {
  ImageOfSplit image;
  std::string_view kind;  // As in Mistake.
  double score;
  std::optional<Detection> label, found;  // Their classes are the dataset's.
};

struct Report {
  std::vector<std::string> names;
  std::vector<SplitReport> splits;
  std::vector<std::string> faults;  // What `train` or `val` would refuse.
  // Groups of copies of one picture. Those of a leak are in more than one split.
  std::vector<std::vector<ImageOfSplit>> duplicates, leaks;
  std::vector<Suspect> suspects;  // Likeliest first.
};

struct Examination {
  TaskId task = TaskId::kDetect;
  const Model* model = nullptr;  // If given, it must find boxes, and gives the suspects.
  int threads = 0;
  const std::atomic<bool>* stop = nullptr;
};

// Fails only if there is no such dataset, if the model fails or knows none of the dataset's
// classes, or with Cancelled.
absl::StatusOr<Report> Examine(const std::string& data, const Examination& how);

}  // namespace libreyolo::doctor

#endif  // LIBREYOLO_DOCTOR_DOCTOR_H_
