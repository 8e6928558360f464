#include "libreyolo/train.h"

#include <malloc.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/train/keys.h"
#include "libreyolo/train/run_log.h"
#include "libreyolo/weights/catalog.h"
#include "tools/cli/commands.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {
namespace {

namespace fs = std::filesystem;

Options Keys() {
  Options keys = {
      {"model", Type::kText, "yolox-s", "A checkpoint's path, or a model's name."},
      {"pretrained", Type::kFlag, "true",
       "Start from the model's weights; otherwise from random ones."},
      {.key = "resume",
       .type = Type::kFlag,
       .help = "Resume the run whose last.pt is given as model, or as resume=PATH.",
       .path_key = "model"},
      {"dry_run", Type::kFlag, "", "Check the labels, show the settings and stop."},
      {"imgsz", Type::kText, "", "Input size, 640 or 480x640 (HxW); the model's by default."},
      {"freeze", Type::kText, "", "Freeze the first N blocks, or modules: backbone,'*.bn'."},
      {"val", Type::kFlag, "true", "Validate, and keep best.pt."},
      {"mosaic", Type::kNumber, "", "The same as mosaic_prob.", 0, 1},
      {"mixup", Type::kNumber, "", "The same as mixup_prob.", 0, 1}};
  for (const train::Key& key : train::Keys()) {
    keys.push_back({key.name, kTypeOfMember[key.member.index()], "", key.help, key.min, key.max});
  }
  return Joined({keys, RunFolderKeys("runs/train", "")});
}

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
  if (const auto known = ParseAlias(name) ? ParseAlias(name) : ParseWeightName(name);
      known && !pretrained && !fs::is_regular_file(name, absent))
    return WithCode(kConfigUnsupported, Training::FromScratch(known->family->name, known->size));
  LY_ASSIGN_OR_RETURN(const Model model, LoadNamedModel(arguments, {.threads = 1}));
  return WithCode(kConfigUnsupported,
                  resume       ? Training::Resume(model)
                  : pretrained ? Training::FineTune(model)
                               : Training::FromScratch(model.info().family, model.info().size));
}

absl::Status Apply(const Arguments& arguments, TrainSettings& settings) {
  for (const train::Key& key : train::Keys()) {
    if (!arguments.Has(key.name)) continue;
    std::visit(
        [&]<class T>(T TrainSettings::* member) {
          if constexpr (std::is_same_v<T, std::string>) {
            settings.*member = arguments.Text(key.name);
          } else {
            settings.*member = static_cast<T>(arguments.Number(key.name));
          }
        },
        key.member);
  }
  absl::AsciiStrToLower(&settings.optimizer);
  if (arguments.Has("mosaic")) settings.mosaic_prob = arguments.Number("mosaic");
  if (arguments.Has("mixup")) settings.mixup_prob = arguments.Number("mixup");
  if (arguments.Has("freeze")) settings.freeze = arguments.List("freeze");
  if (!arguments.Flag("val")) settings.eval_interval = 0;
  if (arguments.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(settings.imgsz, ReadSize(arguments.Text("imgsz")));
  }
  if (settings.data.empty())
    return Fail(kConfigRequiredKey, "The key 'data' is required.", "Add data=data.yaml.");
  return absl::OkStatus();
}

absl::StatusOr<fs::path> FolderOf(const Arguments& arguments, const std::string& family) {
  const fs::path weights = fs::absolute(arguments.Text("model")).parent_path();
  if (arguments.Flag("resume") && weights.filename() == "weights" && !arguments.Has("project") &&
      !arguments.Has("name"))
    return fs::proximate(weights.parent_path());
  return NewRunFolder(arguments, family == "yolox" ? "exp" : family + "_exp");
}

absl::Status DryRun(const Training& training, const TrainSettings& settings, Console& console) {
  const absl::Status labels = training.CheckLabels();
  LY_RETURN_IF_ERROR(WithCode(CodeOfDataError(labels), labels));
  const Json config = train::JsonOf(settings);
  for (const auto& [key, value] : config.items())
    console.Say(absl::StrCat(key, ": ",
                             value.is_string()
                                 ? value.get<std::string>()
                                 : value.dump(-1, ' ', false, Json::error_handler_t::replace)));
  console.Print({{"valid", true},
                 {"mode", "train"},
                 {"model_family", training.family()},
                 {"resolved_config", config}});
  return absl::OkStatus();
}

absl::Status RunTrain(const Arguments& arguments, Console& console) {
  if (!arguments.Flag("dry_run") || WantsGpu(arguments)) LY_RETURN_IF_ERROR(RequireTorch());
  LY_RETURN_IF_ERROR(CheckDevice(arguments));
  LY_ASSIGN_OR_RETURN(Training training, Open(arguments));
  LY_RETURN_IF_ERROR(Apply(arguments, training.settings));
  const absl::StatusOr<TrainSettings> settings = training.Resolved();
  LY_RETURN_IF_ERROR(WithCode(
      absl::IsFailedPrecondition(settings.status()) ? kDeviceNotAvailable : kConfigRangeError,
      settings.status()));
  if (const ImageSize size = settings->imgsz; size != training.settings.imgsz)
    Warn(absl::StrCat("imgsz must be a multiple of 32; using ", size.height, "x", size.width, "."));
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
        absl::StrCat("Go on with: libreyolo train resume=true model='",
                     absl::StrReplaceAll(result->last_weights.string(), {{"'", "'\\''"}}), "'"));
  }
  const bool scored = result->best_epoch > 0;
  if (scored) {
    console.Say(absl::StrFormat("Best: epoch %d, mAP50 %.4f, mAP50-95 %.4f  %s", result->best_epoch,
                                result->best_map50, result->best_map50_95,
                                result->best_weights.string()));
  }
  console.Say(absl::StrCat("Saved to ", options.folder.string()));
  console.Print({{"status", "complete"},
                 {"model", arguments.Text("model")},
                 {"model_family", training.family()},
                 {"data", training.settings.data},
                 {"device", settings->device},
                 {"epochs_completed", result->epochs_completed},
                 {"best_epoch", scored ? Json(result->best_epoch) : Json()},
                 {"best_metrics",
                  {{"mAP50", scored ? Json(result->best_map50) : Json()},
                   {"mAP50_95", scored ? Json(result->best_map50_95) : Json()}}},
                 {"best_weights",
                  result->best_weights.empty() ? Json() : Json(result->best_weights.string())},
                 {"last_weights", result->last_weights.string()},
                 {"training_time_hours", watch.LapMs() / 3.6e6},
                 {"save_dir", options.folder.string()}});
  return absl::OkStatus();
}

}  // namespace

Command TrainCommand() {
  return {
      .name = "train",
      .summary = "Train a detector. Keys without a default take the family's; dry_run shows them.",
      .example = "model=LibreYOLOXn.pt data=data.yaml epochs=10",
      .options = Keys(),
      .run = RunTrain};
}

}  // namespace libreyolo::cli
