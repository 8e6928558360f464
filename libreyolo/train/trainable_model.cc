#include "libreyolo/train/trainable_model.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/models/families.h"
#include "libreyolo/tasks/pose/keypoints.h"
#include "libreyolo/train/class_layers.h"
#include "libreyolo/train/saved_run.h"

namespace libreyolo::train {
namespace {

bool IsCounter(const graph::Parameter& parameter) {
  return parameter.role == graph::Parameter::Role::kCounter;
}

// Python looks in the file for tables that we compute, and wants them for its own input size.
StateDict TablesOf(const models::Definition& definition, int imgsz) {
  const graph::Graph graph = definition.networks[0].build({imgsz, imgsz}, graph::Mode::kInfer);
  StateDict tables;
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == graph::Op::kConstant &&
        std::ranges::count(definition.unused_tensors, graph[id].name) > 0)
      tables.Set(graph[id].name, graph[id].get<Tensor>());
  }
  return tables;
}

std::vector<int> ClassRowsOf(const Recipe& recipe, const models::Config& config) {
  if (recipe.class_rows) return recipe.class_rows(config);
  std::vector<int> rows(config.classes);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

models::Config WithClasses(models::Config config, int classes, const Recipe& recipe) {
  config.classes = classes;
  if (recipe.for_new_classes) recipe.for_new_classes(config);
  return config;
}

void WarnOfMisfits(const graph::Declarations& declarations, const StateDict& given) {
  std::vector<std::string_view> misfits;
  for (const graph::Parameter& parameter : declarations.parameters) {
    const Tensor* tensor = given.Find(parameter.name);
    if (tensor && !IsCounter(parameter) && tensor->shape() != parameter.shape)
      misfits.push_back(parameter.name);
  }
  if (misfits.empty()) return;
  Warn(absl::StrCat(misfits.size(), " of the model's tensors, such as ", misfits[0],
                    ", do not fit this task or dataset, and start afresh."));
}

}  // namespace

absl::StatusOr<TrainableModel> TrainableModel::Make(Checkpoint source,
                                                    graph::QuantizedModules quantized,
                                                    std::vector<std::string> names,
                                                    const Recipe& recipe,
                                                    const TrainSettings& settings, int keypoints) {
  TrainableModel trainable;
  LY_ASSIGN_OR_RETURN(trainable.family_, models::FindFamily(source.family, source.size));
  trainable.quantized_ = std::move(quantized);
  models::Config old = {
      source.size, static_cast<int>(source.names.size()), {}, TaskIdOf(source.task), source.extras};
  if (trainable.family_->infer_config) trainable.family_->infer_config(source, old);
  const std::vector<int> old_rows = ClassRowsOf(recipe, old);
  old.settings["auxiliary"] = settings.aux_weight > 0;
  if (keypoints > 0) old.settings["keypoints"] = keypoints;
  const int classes = static_cast<int>(names.size());
  trainable.config_ = WithClasses(old, classes, recipe);
  LY_ASSIGN_OR_RETURN(trainable.definition_, trainable.family_->define(trainable.config_));
  const models::Definition& definition = trainable.definition_;
  const ImageSize size = definition.Allowed(settings.imgsz);
  const graph::Graph graph = definition.networks[0].build(size, graph::Mode::kTrain);
  trainable.declarations_ = graph.declarations();
  LY_ASSIGN_OR_RETURN(trainable.groups_,
                      GroupParameters(trainable.declarations_, recipe, settings));
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    trainable.learns_statistics_ |=
        graph[id].op == graph::Op::kBatchNorm &&
        graph[id].get<graph::BatchNormOptions>().training &&
        !trainable.groups_.frozen.contains(graph[graph[id].inputs[1]].name);
  }

  LY_ASSIGN_OR_RETURN(const models::Definition larger,
                      trainable.family_->define(WithClasses(old, classes + 1, recipe)));
  const ClassLayers class_layers(
      trainable.declarations_, larger.networks[0].build(size, graph::Mode::kTrain).declarations(),
      {source.names, old_rows}, {names, ClassRowsOf(recipe, trainable.config_)});
  const StateDict others = class_layers.Others(source.tensors);
  WarnOfMisfits(trainable.declarations_, others);
  const StateDict weights = TransferParameters(trainable.declarations_, others, settings.seed);
  for (const graph::Parameter& parameter : trainable.declarations_.parameters) {
    const std::byte* own = weights.Find(parameter.name)->bytes().data();
    const auto is_source = [&](const std::string& name) {
      return source.tensors.Find(name) && source.tensors.Find(name)->bytes().data() == own;
    };
    if (recipe.initialize && !is_source(parameter.name) &&
        std::ranges::none_of(parameter.aliases, is_source))
      recipe.initialize(parameter.name, weights);
  }
  class_layers.CopyRows(source.tensors, weights);
  for (const graph::Parameter& parameter : trainable.declarations_.parameters) {
    const Tensor& count = *weights.Find(parameter.name);
    if (IsCounter(parameter) && count.dtype() == DType::kInt64)
      std::memcpy(&trainable.first_counts_[parameter.name], count.bytes().data(), sizeof(int64_t));
  }
  trainable.first_weights_ = trainable.ForTrainer(weights);

  trainable.checkpoint_ = {
      TablesOf(definition,
               std::ranges::find(trainable.family_->sizes, source.size, &models::Family::Size::name)
                   ->imgsz),
      source.family,
      source.size,
      source.task,
      std::move(names),
      settings.imgsz};
  for (const auto& [name, tensor] : source.tensors) {
    if (absl::StrContains(name, "._q_")) trainable.checkpoint_.tensors.Set(name, tensor);
  }
  for (const auto& [key, value] : source.extras) {
    const bool outdated =
        key.Str() == "oks_sigmas" &&
        source.extras["num_keypoints"].Str() != definition.additions["num_keypoints"].Str();
    if (!IsTrainerKey(key.Str()) && !outdated) trainable.checkpoint_.extras.Append(key, value);
  }
  for (const auto& [key, value] : definition.additions)
    trainable.checkpoint_.extras.Set(key.Str(), value);
  for (const auto& [name, tensor] :
       recipe.tables ? recipe.tables(trainable.config_, trainable.declarations_) : StateDict())
    trainable.checkpoint_.tensors.Set(name, tensor);
  return trainable;
}

std::vector<double> TrainableModel::Sigmas() const {
  const auto* count = definition_.additions["num_keypoints"].As<int64_t>();
  std::vector<double> sigmas = DefaultSigmas(count ? *count : 0);
  const auto* stated = checkpoint_.extras["oks_sigmas"].As<PySequence>();
  for (size_t i = 0; stated && i < std::min(sigmas.size(), stated->items.size()); ++i) {
    if (const auto* sigma = stated->items[i].As<double>()) sigmas[i] = *sigma;
  }
  return sigmas;
}

graph::Graph TrainableModel::Build(const StepInput& step_input) const {
  models::Config config = config_;
  if (step_input.denoising) {
    config.settings["denoising_groups"] = step_input.denoising->groups;
    config.settings["denoising_group_size"] = step_input.denoising->group_size;
  }
  graph::Graph graph = family_->define(config).value().networks[0].build(step_input.batch.size(),
                                                                         graph::Mode::kTrain);
  if (!quantized_.empty()) graph = WithSimulatedQuantization(graph, quantized_);
  if (groups_.frozen.empty()) return graph;
  return FreezeStatistics(
      graph, [&](const std::string& weight) { return groups_.frozen.contains(weight); });
}

StateDict TrainableModel::ForTrainer(const StateDict& stored) const {
  StateDict tensors;
  for (const graph::Parameter& parameter : declarations_.parameters) {
    tensors.Set(parameter.name, IsCounter(parameter) ? Tensor::Zeros(DType::kFloat32, {})
                                                     : stored.Find(parameter.name)->ToFloat32());
  }
  return tensors;
}

StateDict TrainableModel::Complete(const StateDict& learned, int64_t steps) const {
  const auto counter = [&](const std::string& name) {
    const bool frozen = groups_.frozen.contains(name.substr(0, name.rfind('.')) + ".weight");
    const auto first = first_counts_.find(name);
    const Tensor count = Tensor::Uninitialized(DType::kInt64, {});
    *reinterpret_cast<int64_t*>(count.bytes().data()) =
        (first == first_counts_.end() ? 0 : first->second) + (frozen ? 0 : steps - first_step_);
    return count;
  };
  StateDict tensors;
  for (const graph::Parameter& parameter : declarations_.parameters) {
    const Tensor tensor =
        IsCounter(parameter) ? counter(parameter.name) : *learned.Find(parameter.name);
    tensors.Set(parameter.name, tensor);
    for (const std::string& alias : parameter.aliases) tensors.Set(alias, tensor);
  }
  for (const auto& [name, tensor] : checkpoint_.tensors) tensors.Set(name, tensor);
  return tensors;
}

Checkpoint TrainableModel::CheckpointOf(const StateDict& tensors, bool with_auxiliary_head) const {
  Checkpoint checkpoint = checkpoint_;
  checkpoint.tensors = {};
  for (const auto& [name, tensor] : tensors) {
    if (with_auxiliary_head || !(name.starts_with("aux.") || name.starts_with("aux_head.")))
      checkpoint.tensors.Set(name, tensor);
  }
  return checkpoint;
}

}  // namespace libreyolo::train
