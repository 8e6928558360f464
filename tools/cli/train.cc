#include "libreyolo/train.h"

#include <malloc.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/eval/headline.h"
#include "libreyolo/train/run_log.h"
#include "libreyolo/weights/catalog.h"
#include "tools/cli/commands.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"
#include "tools/cli/sibling.h"
#include "tools/cli/train_keys.h"

namespace libreyolo::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Training> Open(const Arguments& arguments) {
  const std::string& name = arguments.Text("model");
  const bool resume = arguments.Flag("resume"), pretrained = arguments.Flag("pretrained");
  if (resume && !pretrained)
    return Fail(kConfigConflict, "resume cannot go with pretrained=false.", "Leave one out.");
  if (resume && !arguments.Has("model")) {
    return Fail(kConfigRequiredKey, "resume needs the run's last checkpoint.",
                "Write resume=runs/train/exp/weights/last.pt.");
  }
  std::error_code absent;
  const bool is_file = fs::is_regular_file(name, absent);
  // Otherwise a name that is in the catalog would be downloaded, only to be refused.
  if (resume && !is_file)
    return Fail(kModelNotFound, absl::StrCat(name, ": there is no such file to resume."),
                "Give a run's weights/last.pt.");
  const auto task_or = [&](std::string_view own) {
    return arguments.Has("task") ? std::string_view(arguments.Text("task")) : own;
  };
  if (const auto known = ParseAlias(name) ? ParseAlias(name) : ParseWeightName(name);
      known && !pretrained && !is_file)
    return WithCode(kConfigUnsupported, Training::FromScratchFor(known->family->name, known->size,
                                                                 task_or(known->task)));
  LY_ASSIGN_OR_RETURN(const Model model, LoadNamedModel(arguments, {.threads = 1}));
  const ModelInfo& info = model.info();
  const std::string_view task = task_or(info.task);
  if (resume && FindTask(task) != FindTask(info.task))
    return Fail(kConfigConflict, absl::StrCat("This run's task is ", info.task, "."),
                "Leave out task or resume.");
  return WithCode(kConfigUnsupported, resume ? Training::Resume(model)
                                      : pretrained
                                          ? Training::FineTuneFor(model, task)
                                          : Training::FromScratchFor(info.family, info.size, task));
}

absl::StatusOr<fs::path> FolderOf(const Arguments& arguments, const std::string& family) {
  const fs::path weights = fs::absolute(arguments.Text("model")).parent_path();
  if (arguments.Flag("resume") && weights.filename() == "weights" && !arguments.Has("project") &&
      !arguments.Has("name"))
    return fs::proximate(weights.parent_path());
  return NewRunFolder(arguments, family == "yolox" ? "exp" : family + "_exp");
}

// A checkpoint leaves out the keys that depend on the machine, so the command repeats them.
std::string ResumeCommand(const Arguments& arguments, const fs::path& last) {
  std::string command = absl::StrCat("libreyolo train resume=true model='",
                                     absl::StrReplaceAll(last.string(), {{"'", "'\\''"}}), "'");
  for (const char* key : {"threads", "device"}) {
    if (arguments.Has(key)) absl::StrAppend(&command, " ", key, "=", arguments.Text(key));
  }
  return command;
}

absl::Status DryRun(const Training& training, const TrainSettings& settings, Console& console) {
  const absl::Status labels = training.CheckLabels();
  LY_RETURN_IF_ERROR(WithCode(CodeOfDataError(labels), labels));
  const Json config = train::JsonOf(settings, TaskIdOf(training.task()));
  for (const auto& [key, value] : config.items())
    console.Say(absl::StrCat(key, ": ",
                             value.is_string()
                                 ? value.get<std::string>()
                                 : value.dump(-1, ' ', false, Json::error_handler_t::replace)));
  console.Print({{"valid", true},
                 {"mode", "train"},
                 {"model_family", training.family()},
                 {"task", training.task()},
                 {"resolved_config", config}});
  return absl::OkStatus();
}

absl::Status RunTrain(const Arguments& typed, Console& console) {
  LY_ASSIGN_OR_RETURN(const Arguments arguments, WithConfigFile(typed));
  if (!arguments.Flag("dry_run") || WantsGpu(arguments)) LY_RETURN_IF_ERROR(RequireTorch());
  LY_RETURN_IF_ERROR(CheckDevice(arguments));
  LY_ASSIGN_OR_RETURN(Training training, Open(arguments));
  LY_RETURN_IF_ERROR(ApplyTrainKeys(arguments, training));
  const absl::StatusOr<TrainSettings> settings = training.Resolved();
  LY_RETURN_IF_ERROR(WithCode(
      absl::IsFailedPrecondition(settings.status()) ? kDeviceNotAvailable : kConfigRangeError,
      settings.status()));
  if (const ImageSize size = settings->imgsz; size != training.settings.imgsz)
    Warn(absl::StrCat("This model cannot take that imgsz; using ", size.height, "x", size.width,
                      "."));
  if (arguments.Flag("dry_run")) return DryRun(training, *settings, console);

  // Each step frees and allocates the same gigabytes. Keeping them spares the page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  const bool leads = train::World::FromEnvironment()->rank == 0;
  TrainOptions options = {.stop = &CatchInterrupts(), .on_epoch = [&](const EpochReport& report) {
                            console.Log(report.Text());
                          }};
  if (leads) {
    LY_ASSIGN_OR_RETURN(options.folder, FolderOf(arguments, training.family()));
  }
  Stopwatch watch;
  const absl::StatusOr<TrainResult> result = training.Run(options);
  if (!result.ok()) {
    if (leads && !arguments.Flag("exist_ok")) rmdir(options.folder.c_str());
    return WithCode(
        absl::IsAborted(result.status()) ? kTrainingDiverged : CodeOfDataError(result.status()),
        result.status());
  }
  if (!leads) return absl::OkStatus();
  if (result->interrupted) {
    return Fail(
        kInterrupted,
        absl::StrCat("Interrupted. The run is saved in ", result->last_weights.string(), "."),
        absl::StrCat("Go on with: ", ResumeCommand(arguments, result->last_weights)));
  }

  const bool scored = result->best_epoch > 0, has_boxes = FindsBoxes(TaskIdOf(training.task()));
  Json best = {{"mAP50", scored && has_boxes ? Json(result->best_map50) : Json()},
               {"mAP50_95", scored && has_boxes ? Json(result->best_map50_95) : Json()}};
  if (result->metric != kBoxMetric)
    best[result->metric] = scored ? Json(result->best_score) : Json();
  if (scored) {
    console.Say(
        absl::StrFormat("Best: epoch %d, %s%s %.4f  %s", result->best_epoch,
                        has_boxes ? absl::StrFormat("mAP50 %.4f, ", result->best_map50) : "",
                        result->metric, result->best_score, result->best_weights.string()));
  }
  console.Say(absl::StrCat("Saved to ", options.folder.string()));
  console.Print({{"status", "complete"},
                 {"model", arguments.Text("model")},
                 {"model_family", training.family()},
                 {"task", training.task()},
                 {"data", training.settings.data},
                 {"device", settings->device},
                 {"epochs_completed", result->epochs_completed},
                 {"best_epoch", scored ? Json(result->best_epoch) : Json()},
                 {"best_metrics", best},
                 {"best_weights",
                  result->best_weights.empty() ? Json() : Json(result->best_weights.string())},
                 {"last_weights", result->last_weights.string()},
                 {"training_time_hours", watch.LapMs() / 3.6e6},
                 {"save_dir", options.folder.string()}});
  return absl::OkStatus();
}

}  // namespace

Command TrainCommand() {
  return {.name = "train",
          .summary = "Train a model. Keys without a default take the family's; dry_run shows them.",
          .example = "model=LibreYOLOXn.pt data=data.yaml epochs=10",
          .options = TrainKeys(),
          .run = RunTrain};
}

}  // namespace libreyolo::cli
