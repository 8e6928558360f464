#include "libreyolo/train/trainable_model.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/models/families.h"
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

}  // namespace

absl::StatusOr<TrainableModel> TrainableModel::Make(Checkpoint source,
                                                    graph::QuantizedModules quantized,
                                                    std::vector<std::string> names,
                                                    const Recipe& recipe,
                                                    const TrainSettings& settings) {
  TrainableModel trainable;
  LY_ASSIGN_OR_RETURN(trainable.family_, models::FindFamily(source.family, source.size));
  trainable.quantized_ = std::move(quantized);
  trainable.config_ = {source.size, static_cast<int>(names.size())};
  if (trainable.family_->infer_config) trainable.family_->infer_config(source, trainable.config_);
  trainable.config_.settings["auxiliary"] = settings.aux_weight > 0;
  LY_ASSIGN_OR_RETURN(const models::Definition definition,
                      trainable.family_->define(trainable.config_));
  trainable.preprocessing_ = definition.preprocessing;
  trainable.declarations_ =
      definition.networks[0].build(settings.imgsz, graph::Mode::kTrain).declarations();
  LY_ASSIGN_OR_RETURN(trainable.groups_,
                      GroupParameters(trainable.declarations_, recipe, settings));

  models::Config one_more = trainable.config_;
  ++one_more.classes;
  LY_ASSIGN_OR_RETURN(const models::Definition larger, trainable.family_->define(one_more));
  const ClassLayers class_layers(
      trainable.declarations_,
      larger.networks[0].build(settings.imgsz, graph::Mode::kTrain).declarations(), source.names,
      names);
  const StateDict weights = TransferParameters(trainable.declarations_,
                                               class_layers.Others(source.tensors), settings.seed);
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
    if (!IsTrainerKey(key.Str())) trainable.checkpoint_.extras.Append(key, value);
  }
  return trainable;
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
