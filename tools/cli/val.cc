#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/eval/score.h"
#include "libreyolo/validate.h"
#include "tools/cli/commands.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

Options ValKeys() {
  return Joined(
      {ModelKeys(),
       {{.key = "data", .help = "A dataset YAML, a COCO JSON file or a folder.", .required = true},
        {"split", Type::kText, "val", "Dataset split: val, test or train."}},
       Unlisting({"multimask", "points_per_side"}, PredictionKeys({.conf = 0.001, .iou = 0.6})),
       {{"eval_max_det", Type::kInteger, "100",
         "The most detections scored for an image and class.", 1},
        {"single_cls", Type::kFlag, "", "Score every object as one class."},
        {"save_json", Type::kFlag, "", "Save the detections as COCO results."},
        {"save_plots", Type::kFlag, "", "Save PR curves, a confusion matrix and the worst images."},
        {"visualize", Type::kFlag, "", "The same as save_plots."},
        Ignored({"batch", Type::kInteger, "16", "Has no effect: each thread takes an image.", 1}),
        Ignored({"workers", Type::kInteger, "4", "Has no effect; see threads."})},
       RunFolderKeys("runs/val", "exp")});
}

std::string ConfigYaml(const Arguments& arguments) {
  std::string yaml;
  for (const Option& option : ValKeys()) {
    const std::string& text = arguments.Text(option.key);
    absl::StrAppendFormat(
        &yaml, "%s: %s\n", option.key,
        option.type == Type::kFlag   ? (arguments.Flag(option.key) ? "true" : "false")
        : text.empty()               ? "null"
        : option.type == Type::kText ? JsonText(text)
                                     : absl::StrFormat("%.9g", arguments.Number(option.key)));
  }
  return yaml;
}

Json JsonOf(const OperatingPoint& point) {
  return {{"precision", point.precision},
          {"recall", point.recall},
          {"f1", point.f1},
          {"best_conf", point.confidence}};
}

Json JsonOf(const DetectionMetrics& metrics) {
  Json json;
  for (const auto& [name, value] : CocoStatistics(metrics)) json[std::string(name)] = value;
  json.update(JsonOf(metrics.best));
  return json;
}

Json ShowClasses(const DetectionMetrics& metrics, Console& console) {
  const auto say = [&](const ClassMetrics& row) {
    console.Say(absl::StrFormat("%8d %9.3f %7.3f %7.3f %7.3f %9.3f  %s", row.objects,
                                row.best.precision, row.best.recall, row.best.confidence, row.ap50,
                                row.ap50_95, row.name));
  };
  console.Say(" Objects Precision  Recall at conf   mAP50  mAP50-95  Class");
  Json rows = Json::array();
  int64_t objects = 0;
  for (const ClassMetrics& row : metrics.classes) {
    say(row);
    objects += row.objects;
    rows.push_back({{"class", row.name},
                    {"class_id", row.class_id},
                    {"objects", row.objects},
                    {"AP50", row.ap50},
                    {"AP50_95", row.ap50_95}});
    rows.back().update(JsonOf(row.best));
  }
  say({0, "(all)", objects, metrics.map50, metrics.map50_95, metrics.best});
  console.Say("");
  std::string line;
  int column = 0;
  for (const auto& [name, value] : CocoStatistics(metrics)) {
    absl::StrAppendFormat(&line, "%12s %-6s", name,
                          value < 0 ? "-" : absl::StrFormat("%.4f", value));
    if (++column % 3 == 0) console.Say(std::exchange(line, ""));
  }
  return rows;
}

absl::Status RunVal(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const Model model, LoadPromptedModel(arguments));
  ValidateOptions options = {.split = arguments.Text("split"),
                             .eval_max_det = arguments.Integer("eval_max_det"),
                             .single_cls = arguments.Flag("single_cls")};
  LY_ASSIGN_OR_RETURN(options.predict, ReadPredictOptions(arguments, model));
  LY_ASSIGN_OR_RETURN(const std::filesystem::path folder, NewRunFolder(arguments));
  if (arguments.Flag("save_json")) options.predictions_file = folder / "predictions.json";
  if (arguments.Flag("save_plots") || arguments.Flag("visualize"))
    options.plots_folder = folder / "plots";
  options.stop = &CatchInterrupts();
  const absl::StatusOr<Validation> validation = Validate(model, arguments.Text("data"), options);
  if (!validation.ok()) {
    if (!arguments.Flag("exist_ok")) rmdir(folder.c_str());
    return WithCode(CodeOfDataError(validation.status()), validation.status());
  }
  LY_RETURN_IF_ERROR(WriteFile(folder / "config.yaml", ConfigYaml(arguments)));

  const std::string& task = model.info().task;
  Json figures = {{"metrics", Json::object()}};
  if (FindsBoxes(TaskIdOf(task))) {
    const DetectionMetrics& own = validation->shapes ? *validation->shapes : validation->metrics;
    figures = {{"metrics", JsonOf(own)},
               {"box_metrics", JsonOf(validation->metrics)},
               {"classes", ShowClasses(own, console)}};
    if (validation->shapes)
      figures[TaskIdOf(task) == TaskId::kSegment ? "mask_metrics" : task + "_metrics"] =
          JsonOf(own);
  }
  for (const auto& [name, value] : validation->named) {
    figures["metrics"][name] = value;
    console.Say(absl::StrFormat("%22s %.4f", name, value));
  }
  console.Say(
      absl::StrFormat("Scored %d image(s). Saved to %s", validation->images, folder.string()));
  Json head = {{"model", arguments.Text("model")}, {"model_family", model.info().family},
               {"data", arguments.Text("data")},   {"split", options.split},
               {"device", model.info().device},    {"eval_backend", "libreyolo"}};
  head.update(figures);
  console.BeginList(head,
                    "skipped");  // Left open, so that an error joins the results in one object.
  for (const absl::Status& status : validation->skipped) {
    console.Log(absl::StrFormat("Skipped %s", status.message()));
    console.AddToList(status.message());
  }
  console.EndList({{"images", validation->images}, {"save_dir", folder.string()}});
  if (*options.stop)
    return Fail(kInterrupted, "Interrupted. The figures are for the images that were done.");
  if (validation->skipped.empty()) return absl::OkStatus();
  return Fail(kDataInvalid,
              absl::StrFormat("%d image(s) were left out of the figures. The first: %s",
                              validation->skipped.size(), validation->skipped[0].message()),
              "Repair or remove them.");
}

}  // namespace

Command ValCommand() {
  return {.name = "val",
          .summary = "Score a model on a labelled dataset.",
          .example = "model=LibreYOLOXn.pt data=data.yaml save_plots=true",
          .options = ValKeys(),
          .run = RunVal};
}

}  // namespace libreyolo::cli
