// What a Training starts from, and whether it can.
#include "libreyolo/train/start.h"
#include "absl/strings/match.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/class_names.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/models/families.h"
#include "libreyolo/quantize/states.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/train/keys.h"
#include "libreyolo/train/schedule.h"

namespace libreyolo {
namespace {

// With float masters, whichever state it was in.
Checkpoint InPreparedState(const ModelParts& parts) {
  Checkpoint checkpoint = parts.checkpoint;
  checkpoint.tensors =
      Prepared(*parts.manifest.recipe, parts.modules,
               Dequantized(parts.modules, parts.quantized, checkpoint.tensors), {});
  for (const auto& [name, tensor] : parts.checkpoint.tensors) {
    if (absl::StrContains(name, "._q_")) checkpoint.tensors.Set(name, tensor);
  }
  PyDict manifest;
  for (const auto& [key, value] : *checkpoint.extras["quant"].As<PyDict>()) {
    if (key.Str() != "remainder") manifest.Append(key, value);
  }
  manifest.Set("state", "prepared");
  checkpoint.extras.Set("quant", manifest);
  return checkpoint;
}

absl::Status CheckForTask(const TrainSettings& settings, TaskId task) {
  const bool objects = FindsBoxes(task), classifier = task == TaskId::kClassify;
  for (const auto& [key, unfit] : {std::pair("classes", !settings.classes.empty() && !objects),
                                   {"single_cls", settings.single_cls && !objects},
                                   {"mixup_prob", settings.mixup_prob > 0 && !objects},
                                   {"mosaic_prob", settings.mosaic_prob > 0 && classifier},
                                   {"class_weights", settings.class_weights && !classifier}}) {
    if (unfit) return Invalid(key, " does not apply to the task ", NameOf(task), ". Leave it out.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Training> Training::FromScratch(std::string_view family, std::string_view size) {
  LY_ASSIGN_OR_RETURN(const models::Family* found, models::FindFamily(family, size));
  const auto first = std::ranges::find(found->sizes, size, &models::Family::Size::name);
  return FromScratchFor(family, size, NameOf(first->task));
}

absl::StatusOr<Training> Training::FromScratchFor(std::string_view family, std::string_view size,
                                                  std::string_view task) {
  const TaskName* known = FindTask(task);
  if (!known)
    return Invalid("there is no task '", task,
                   "'. Use detect, segment, pose, obb, classify or semantic.");
  Start start = {
      {.family = std::string(family), .size = std::string(size), .task = std::string(known->name)}};
  LY_ASSIGN_OR_RETURN(start.recipe, train::FindRecipe(family, size, known->id));
  const int side = std::ranges::find_if((*models::FindFamily(family, size))->sizes,
                                        [&](const models::Family::Size& one) {
                                          return one.name == size && one.task == known->id;
                                        })
                       ->imgsz;
  Training training;
  training.settings = start.recipe.defaults;
  training.settings.imgsz = {side, side};
  training.start_ = std::make_shared<const Start>(std::move(start));
  return training;
}

absl::StatusOr<Training> Training::FineTune(const Model& model) {
  return FineTuneFor(model, model.info().task);
}

absl::StatusOr<Training> Training::FineTuneFor(const Model& model, std::string_view task) {
  const ModelParts& parts = model.loaded();
  if (parts.exported() || (parts.manifest.recipe && parts.manifest.recipe->cast))
    return Invalid("an exported, fp16 or bf16 model cannot be trained. Give its float checkpoint.");
  if (parts.manifest.recipe && parts.manifest.recipe->smoothed())
    return Invalid(
        "a w8a8 model cannot be trained. Train its float checkpoint, and quantize that.");
  LY_ASSIGN_OR_RETURN(Training training, FromScratchFor(parts.info.family, parts.info.size, task));
  const bool same_task = training.task() == parts.info.task;
  if (!same_task && parts.manifest.recipe)
    return Invalid("a quantized model cannot learn another task. Give its float checkpoint.");
  Start start = *training.start_;
  start.checkpoint = parts.manifest.recipe ? InPreparedState(parts) : parts.checkpoint;
  start.quantized = parts.quantized;
  start.checkpoint.task = training.task();
  if (same_task) training.settings.imgsz = parts.info.input_size;
  // Quantization-aware training starts from trained weights, so it lowers the learning rate and
  // skips warm-up.
  if (!start.quantized.empty()) {
    training.settings.lr0 /= 10;
    training.settings.warmup_epochs = 0;
    training.settings.aux_weight = 0;
  }
  training.start_ = std::make_shared<const Start>(std::move(start));
  return training;
}

absl::StatusOr<Training> Training::Resume(const Model& last) {
  LY_ASSIGN_OR_RETURN(Training training, FineTune(last));
  Start start = *training.start_;
  const PyDict& extras = start.checkpoint.extras;
  const std::string file = last.info().path.string();
  LY_ASSIGN_OR_RETURN(start.resumed, About(file, train::Progress::Of(extras, start.task())));
  training.settings.fit_schedule = false;
  train::ReadConfig(extras["config"], training.settings);
  start.average = start.checkpoint.tensors;
  if (const PyDict* raw = extras["train_model"].As<PyDict>()) {
    start.checkpoint.tensors = TensorsOf(*raw);
    const graph::Graph graph = last.loaded().Build(last.info().input_size);
    LY_RETURN_IF_ERROR(
        About(file + ": train_model",
              LoadParameters(graph.declarations(), start.checkpoint.tensors).status()));
  }
  // Python saves these keys for every task, and ignores them for those that find no objects.
  if (!FindsBoxes(start.task())) training.settings.mixup_prob = 0;
  if (start.task() == TaskId::kClassify) training.settings.mosaic_prob = 0;
  training.start_ = std::make_shared<const Start>(std::move(start));
  return training;
}

const std::string& Training::family() const { return start_->checkpoint.family; }

const std::string& Training::task() const { return start_->checkpoint.task; }

absl::StatusOr<TrainSettings> Training::Resolved() const {
  TrainSettings used = settings;
  LY_RETURN_IF_ERROR(train::Check(used));
  LY_RETURN_IF_ERROR(CheckForTask(used, start_->task()));
  if (used.data.empty()) return Invalid("data is not set. Give a dataset YAML.");
  used.data = std::filesystem::absolute(used.data).lexically_normal();
  LY_ASSIGN_OR_RETURN(const train::World world, train::World::FromEnvironment());
  if (used.batch % world.size != 0)
    return Invalid("batch is ", used.batch, ", which ", world.size,
                   " processes cannot share equally.");
  LY_ASSIGN_OR_RETURN(Device device, ParseDevice(used.device));
  if (device.is_gpu()) device.gpu += world.local_rank;
  LY_RETURN_IF_ERROR(FindDevice(used.device = device.Name()).status());
  if (start_->resumed && start_->resumed->epochs >= used.epochs)
    return Invalid("this run has done its ", start_->resumed->epochs,
                   " epochs. Raise epochs to go on.");
  used.amp = used.amp && device.is_gpu();
  used.ema = used.ema && start_->quantized.empty();
  const TrainSettings& defaults = start_->recipe.defaults;
  if (defaults.aux_weight == 0) used.aux_weight = 0;
  if (used.fit_schedule && used.warmup_epochs == defaults.warmup_epochs &&
      used.no_aug_epochs == defaults.no_aug_epochs)
    train::FitToRun(used);
  // Neither the size nor whether `freeze` fits depends on the classes.
  LY_ASSIGN_OR_RETURN(const train::TrainableModel any,
                      train::TrainableModel::Make(
                          {.family = family(), .size = start_->checkpoint.size, .task = task()}, {},
                          {""}, start_->recipe, used));
  used.imgsz = any.definition().Allowed(used.imgsz);
  if (!any.learns_statistics()) used.precise_bn = 0;
  return used;
}

absl::StatusOr<Training::Start::Datasets> Training::Start::ReadDatasets(
    const TrainSettings& settings) const {
  using train::TrainingSet;
  Datasets sets;
  absl::StatusOr<TrainingSet> read = TrainingSet::Load(settings.data, "train", {}, task());
  // A model may have learned a COCO category that only groups the others, as its first class.
  if (read.ok() && (resumed || !quantized.empty()) && !read->dataset().category_ids.empty() &&
      !checkpoint.names.empty() &&
      std::ranges::equal(read->dataset().names, std::span(checkpoint.names).subspan(1))) {
    read = TrainingSet::Load(settings.data, "train", checkpoint.names, task());
  }
  Faults faults;
  faults.Add(read.status());
  if (read.ok()) sets.train = *std::move(read);
  const Dataset& train = sets.train.dataset();
  // Without the classes of the first split, each folder of the second would be a fault too.
  if (settings.eval_interval > 0 && (FindsBoxes(task()) || sets.train.size() > 0) &&
      TrainingSet::Exists(settings.data, "val", task())) {
    read = TrainingSet::Load(settings.data, "val", train.names, task());
    faults.Add(read.status());
    if (read.ok()) sets.val = *std::move(read);
  }
  LY_RETURN_IF_ERROR(faults.ToStatus());
  LY_RETURN_IF_ERROR(sets.train.Select(settings));
  if (FindsBoxes(task()) &&
      std::ranges::all_of(train.samples, [](const Sample& one) { return one.labels.empty(); })) {
    return Invalid(settings.data, ": no object is labelled, so there is nothing to learn.",
                   train.first_missing_labels.empty() ? "" : " There is no label file, such as ",
                   train.first_missing_labels);
  }
  if ((resumed || !quantized.empty()) && train.names.size() != checkpoint.names.size()) {
    return Invalid(
        settings.data, " has ", train.names.size(), " classes and the model ",
        checkpoint.names.size(),
        resumed ? ". Leave out resume." : ". Fine-tune the float model first, and quantize that.");
  }
  const std::vector<int> ids = MatchClassNames(train.names, checkpoint.names);
  if (const int moved = FirstMovedClass(ids); resumed && moved >= 0) {
    return Invalid(settings.data, ": '", train.names[moved], "' is class ", moved, " there, but ",
                   ids[moved],
                   " in this run. Put the names in their old order, or leave out resume.");
  }
  return sets;
}

absl::Status Training::CheckLabels() const { return start_->ReadDatasets(settings).status(); }

}  // namespace libreyolo
