#include "libreyolo/train/saved_run.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/eval/headline.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/train/keys.h"

namespace libreyolo::train {
namespace {

using Part = Trainer::Part;

double Number(const PyValue& value) {
  if (const Tensor* one = value.As<Tensor>(); one && one->size() == 1 && IsFloat(one->dtype()))
    return one->ToFloat32().floats()[0];
  return value.As<double>()    ? *value.As<double>()
         : value.As<int64_t>() ? static_cast<double>(*value.As<int64_t>())
                               : 0;
}

int Count(const PyValue& value) {
  return static_cast<int>(std::fmin(std::fmax(Number(value), 0), 1e9));
}

absl::StatusOr<PyDict> OptimizerState(const TrainableModel& trainable, const Trainer& trainer,
                                      const TrainSettings& settings, double lr) {
  LY_ASSIGN_OR_RETURN(const StateDict first, trainer.Copy(Part::kFirstMoments));
  LY_ASSIGN_OR_RETURN(const StateDict second, trainer.Copy(Part::kSecondMoments));
  const bool sgd = settings.optimizer == "sgd";
  const auto steps = static_cast<float>(trainer.steps());
  PyDict state;
  PySequence groups;
  for (const Group& group : trainable.groups().trained) {
    PySequence indices;
    for (const std::string& name : group.names) {
      indices.items.emplace_back(state.size());
      state.Append(state.size(), sgd ? PyDict{{"momentum_buffer", *first.Find(name)}}
                                     : PyDict{{"step", Tensor::FromFloats({}, {&steps, 1})},
                                              {"exp_avg", *first.Find(name)},
                                              {"exp_avg_sq", *second.Find(name)}});
    }
    PyDict entry =
        sgd ? PyDict{{"momentum", settings.momentum}, {"dampening", 0}, {"nesterov", true}}
            : PyDict{{"betas", PySequence{{0.9, 0.999}, PySequence::Kind::kTuple}},
                     {"eps", 1e-8},
                     {"amsgrad", false},
                     {"decoupled_weight_decay", settings.optimizer == "adamw"}};
    for (const auto& [key, value] : PyDict{{"lr", lr * group.lr_factor},
                                           {"lr_mult", group.lr_factor},
                                           {"lr_ratio", group.lr_factor},
                                           {"weight_decay", group.weight_decay},
                                           {"maximize", false},
                                           {"params", indices}})
      entry.Append(key, value);
    groups.items.emplace_back(entry);
  }
  return PyDict{{"state", state}, {"param_groups", groups}};
}

absl::StatusOr<StateDict> WeightsOf(const TrainableModel& trainable, const Trainer& trainer,
                                    Part part) {
  LY_ASSIGN_OR_RETURN(const StateDict learned, trainer.Copy(part));
  StateDict weights = trainable.Complete(learned, trainer.steps());
  if (!LoadParameters(trainable.declarations(), weights).ok())
    return absl::AbortedError("a weight is not finite.");
  return weights;
}

}  // namespace

Progress Progress::Before(TaskId task) {
  return {.metric = absl::StrCat("metrics/", HeadlineMetric(task))};
}

absl::StatusOr<Progress> Progress::Of(const PyDict& extras, TaskId task) {
  if (!extras["epoch"].As<int64_t>() || !extras["config"].As<PyDict>() ||
      !extras["optimizer"].As<PyDict>())
    return Invalid(
        "it holds no trainer's state, so it cannot be resumed. Give a run's weights/last.pt, or "
        "leave out resume.");
  Progress progress = {Count(Number(extras["epoch"]) + 1), Count(extras["next_step"]),
                       Count(extras["ema_updates"]), Number(extras["loss"])};
  progress.metric = Before(task).metric;
  if (extras.GetString("best_metric_key", extras.GetString("best_metric_name", progress.metric)) !=
      progress.metric)
    return progress;
  progress.best_epoch = Count(extras["best_epoch"]);
  progress.best_map50 = Number(extras["best_mAP50"]);
  for (const char* key : {"best_metric", "best_mAP50_95", "best_metric_value"}) {
    if (extras.Find(key)) progress.best_score = Number(extras[key]);
  }
  return progress;
}

bool IsTrainerKey(std::string_view key) {
  static constexpr std::string_view kKeys[] = {
      "epoch", "next_step",   "optimizer", "config", "loss",      "is_ema_weights", "train_model",
      "ema",   "ema_updates", "rng_state", "scaler", "distiller", "fitness_source"};
  return key.starts_with("best_") || std::ranges::count(kKeys, key) > 0;
}

absl::StatusOr<StateDict> PublishedWeights(const TrainableModel& trainable, const Trainer& trainer,
                                           const TrainSettings& settings) {
  return WeightsOf(trainable, trainer, settings.ema ? Part::kAverage : Part::kWeights);
}

absl::StatusOr<Checkpoint> SaveRun(const TrainableModel& trainable, const Trainer& trainer,
                                   const TrainSettings& settings, const Progress& progress,
                                   double lr) {
  LY_ASSIGN_OR_RETURN(const StateDict published, PublishedWeights(trainable, trainer, settings));
  Checkpoint checkpoint = trainable.CheckpointOf(published, true);
  LY_ASSIGN_OR_RETURN(const PyDict optimizer, OptimizerState(trainable, trainer, settings, lr));
  for (const auto& [key, value] : PyDict{{"epoch", progress.epochs - 1},
                                         {"next_step", progress.next_step},
                                         {"optimizer", optimizer},
                                         {"config", ToConfig(settings)},
                                         {"loss", progress.loss},
                                         {"best_metric_key", progress.metric},
                                         {"best_metric_value", progress.best_score},
                                         {"best_mAP50", progress.best_map50},
                                         {"best_epoch", progress.best_epoch},
                                         {"is_ema_weights", settings.ema}})
    checkpoint.extras.Append(key, value);
  if (settings.ema) {
    LY_ASSIGN_OR_RETURN(const StateDict raw, WeightsOf(trainable, trainer, Part::kWeights));
    checkpoint.extras.Append("train_model", ToPyDict(raw));
    checkpoint.extras.Append("ema", ToPyDict(checkpoint.tensors));
    checkpoint.extras.Append("ema_updates", progress.ema_updates);
  }
  return checkpoint;
}

absl::Status RestoreOptimizer(const PyValue& saved, const TrainableModel& trainable,
                              const TrainSettings& settings, Trainer& trainer) {
  std::vector<std::string> names;
  for (const Group& group : trainable.groups().trained)
    names.insert(names.end(), group.names.begin(), group.names.end());
  size_t count = 0;
  if (const auto* groups = saved["param_groups"].As<PySequence>()) {
    for (const PyValue& group : groups->items)
      count +=
          group["params"].As<PySequence>() ? group["params"].As<PySequence>()->items.size() : 0;
  }
  const bool sgd = settings.optimizer == "sgd";
  bool fits = count == names.size() && saved["state"].As<PyDict>();
  StateDict first, second;
  int steps = 0;
  for (const auto& [index, state] : fits ? *saved["state"].As<PyDict>() : PyDict()) {
    const std::string& name = names[std::min<size_t>(Count(index), count - 1)];
    const auto take = [&](const PyValue& moment, StateDict& moments) {
      const Tensor* tensor = moment.As<Tensor>();
      fits = fits && tensor && IsFloat(tensor->dtype()) &&
             tensor->shape() == trainable.first_weights().Find(name)->shape();
      if (fits) moments.Set(name, *tensor);
    };
    take(state[sgd ? "momentum_buffer" : "exp_avg"], first);
    if (!sgd) take(state["exp_avg_sq"], second);
    steps = std::max(steps, Count(state["step"]));
  }
  if (fits) return trainer.Restore(first, second, steps);
  Warn(
      "The saved optimiser state is for other parameters or another optimiser, so it starts "
      "afresh.");
  return absl::OkStatus();
}

}  // namespace libreyolo::train
