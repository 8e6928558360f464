#include "libreyolo/checkpoint/extras.h"

#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace libreyolo {
namespace {

template <class T>
bool Convert(const PyValue& value, T& result) {
  if (const T* exact = value.As<T>()) result = *exact;
  return value.As<T>() != nullptr;
}

bool Convert(const PyValue& value, double& result) {
  if (const auto* integer = value.As<int64_t>())
    return Convert(static_cast<double>(*integer), result);
  return Convert<double>(value, result);
}

template <class T>
bool Convert(const PyValue& value, std::optional<T>& result) {
  return Convert(value, result.emplace());
}

template <class T>
bool Convert(const PyValue& value, std::vector<T>& result) {
  const auto* sequence = value.As<PySequence>();
  if (sequence == nullptr) return false;
  for (const PyValue& item : sequence->items) {
    if (!Convert(item, result.emplace_back())) return false;
  }
  return true;
}

// Reads keys into fields, and keeps the first error.
class FieldReader {
 public:
  explicit FieldReader(const PyDict& extras) : extras_(extras) {}

  template <class T>
  void Optional(std::string_view key, T& field) {
    Expect(extras_[key].is_none() || Convert(extras_[key], field), key, "has the wrong type");
  }

  template <class T>
  void Required(std::string_view key, T& field) {
    Expect(!extras_[key].is_none(), key, "is missing");
    Optional(key, field);
  }

  void RequiredCount(std::string_view key, int64_t& field) {
    Required(key, field);
    Expect(field > 0, key, "must be above zero");
  }

  void Expect(bool holds, std::string_view key, std::string_view complaint) {
    if (holds) return;
    status_.Update(absl::InvalidArgumentError(absl::StrCat(
        "the checkpoint's key ", key, " ", complaint, ". Correct it and save again.")));
  }

  template <class T>
  absl::StatusOr<T> Finish(T result) const {
    if (!status_.ok()) return status_;
    return result;
  }

 private:
  const PyDict& extras_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<PoseExtras> ReadPoseExtras(const PyDict& extras) {
  PoseExtras pose;
  FieldReader read(extras);
  read.RequiredCount("num_keypoints", pose.num_keypoints);
  read.Required("keypoint_dim", pose.keypoint_dim);
  read.Expect(pose.keypoint_dim == 2 || pose.keypoint_dim == 3, "keypoint_dim", "must be 2 or 3");
  read.Optional("oks_sigmas", pose.oks_sigmas);
  read.Expect(pose.oks_sigmas.empty() || std::ssize(pose.oks_sigmas) == pose.num_keypoints,
              "oks_sigmas", "must have one number per keypoint");
  read.Optional("num_keypoints_per_class", pose.num_keypoints_per_class);
  return read.Finish(std::move(pose));
}

absl::StatusOr<MeshExtras> ReadMeshExtras(const PyDict& extras) {
  MeshExtras mesh;
  FieldReader read(extras);
  read.Required("body_model", mesh.body_model);
  read.RequiredCount("num_betas", mesh.num_betas);
  read.RequiredCount("num_body_pose", mesh.num_body_pose);
  read.RequiredCount("num_vertices", mesh.num_vertices);
  read.RequiredCount("num_joints", mesh.num_joints);
  read.Required("rotation_format", mesh.rotation_format);
  return read.Finish(std::move(mesh));
}

absl::StatusOr<RestoreExtras> ReadRestoreExtras(const PyDict& extras) {
  RestoreExtras restore;
  FieldReader read(extras);
  read.Optional("degradation", restore.degradation);
  read.Optional("dataset", restore.dataset);
  read.Optional("scale", restore.scale);
  read.Expect(restore.scale > 0, "scale", "must be above zero");
  return read.Finish(std::move(restore));
}

absl::StatusOr<OcrExtras> ReadOcrExtras(const PyDict& extras) {
  OcrExtras ocr;
  FieldReader read(extras);
  read.Required("charset", ocr.charset);
  read.Required("pipeline", ocr.pipeline);
  return read.Finish(std::move(ocr));
}

absl::StatusOr<TrainerExtras> ReadTrainerExtras(const PyDict& extras) {
  TrainerExtras trainer;
  FieldReader read(extras);
  read.Optional("epoch", trainer.epoch);
  read.Optional("best_epoch", trainer.best_epoch);
  read.Optional("ema_updates", trainer.ema_updates);
  read.Optional("loss", trainer.loss);
  read.Optional("best_mAP50", trainer.best_map50);
  read.Optional("is_ema_weights", trainer.is_ema_weights);
  // The current name comes last, and so wins.
  for (const char* key : {"best_mAP50_95", "best_metric", "best_metric_value"}) {
    read.Optional(key, trainer.best_metric_value);
  }
  for (const char* key : {"best_metric_name", "best_metric_key"}) {
    read.Optional(key, trainer.best_metric_key);
  }
  return read.Finish(std::move(trainer));
}

}  // namespace libreyolo
