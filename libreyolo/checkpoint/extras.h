// Typed views of the keys that tasks and trainers add to a checkpoint. Each reader takes
// `Checkpoint::extras`, assumes nothing that is not written there, and names a key that is bad.
#ifndef LIBREYOLO_CHECKPOINT_EXTRAS_H_
#define LIBREYOLO_CHECKPOINT_EXTRAS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct PoseExtras {
  int64_t num_keypoints = 0;
  int64_t keypoint_dim = 0;                      // Numbers per labelled keypoint: 2 or 3.
  std::vector<double> oks_sigmas;                // One per keypoint, or none.
  std::vector<int64_t> num_keypoints_per_class;  // Optional. Zeros are kept.
};
absl::StatusOr<PoseExtras> ReadPoseExtras(const PyDict& extras);

struct MeshExtras {
  std::string body_model, rotation_format;
  int64_t num_betas = 0, num_body_pose = 0, num_vertices = 0, num_joints = 0;
};
absl::StatusOr<MeshExtras> ReadMeshExtras(const PyDict& extras);

struct RestoreExtras {
  std::string degradation, dataset;  // Optional.
  int64_t scale = 1;                 // Informative: the family and size decide.
};
absl::StatusOr<RestoreExtras> ReadRestoreExtras(const PyDict& extras);

struct OcrExtras {
  std::vector<std::string> charset;  // The CTC blank, the dictionary, then a space.
  PyDict pipeline;                   // Such as det_db_thresh.
};
absl::StatusOr<OcrExtras> ReadOcrExtras(const PyDict& extras);

// The trainer's tensors stay in the extras, under train_model, ema and optimizer.
struct TrainerExtras {
  std::optional<int64_t> epoch, best_epoch, ema_updates;
  std::optional<double> loss, best_metric_value, best_map50;
  std::string best_metric_key = "metrics/mAP50-95";
  bool is_ema_weights = false;  // Whether `Checkpoint::tensors` are the averaged weights.
};
// Also reads the older names best_mAP50_95, best_metric and best_metric_name.
absl::StatusOr<TrainerExtras> ReadTrainerExtras(const PyDict& extras);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_EXTRAS_H_
