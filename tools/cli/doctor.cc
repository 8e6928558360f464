#include "libreyolo/doctor/doctor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/pipeline/tables.h"
#include "libreyolo/tasks/detect/draw.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

constexpr size_t kShownOfEachKind = 10;  // The JSON has them all.

Options DoctorKeys() {
  Options model_keys = ModelKeys();
  for (Option& option : model_keys) {
    if (option.key == "model")
      option = {"model", Type::kText, "",
                "A model of these classes, to find likely mistakes in the labels."};
    if (option.key == "task")
      option = {"task", Type::kText, "", "The kind of labels: the model's, or else detect."};
  }
  return Joined(
      {{{.key = "data", .help = "A dataset YAML, a COCO JSON file or a folder.", .required = true},
        {"top", Type::kInteger, "20", "Show and draw so many of the likeliest mistakes."}},
       model_keys,
       RunFolderKeys("runs/doctor", "exp")});
}

Json ShowList(std::string_view title, const std::vector<std::string>& items, Console& console) {
  if (!items.empty()) console.Say(absl::StrCat(title, ": ", items.size()));
  for (size_t i = 0; i < std::min(items.size(), kShownOfEachKind); ++i)
    console.Say("  " + items[i]);
  if (items.size() > kShownOfEachKind) console.Say("  ... --json lists them all.");
  return items;
}

Json ShowSplit(const doctor::SplitReport& split, const std::vector<std::string>& names,
               Console& console) {
  console.Say(absl::StrFormat("%s: %d images, from %dx%d to %dx%d", split.name, split.images,
                              split.smallest.width, split.smallest.height, split.largest.width,
                              split.largest.height));
  console.Say(" Objects  Images   Small  Medium   Large  Class");
  Json classes = Json::array();
  for (size_t id = 0; id < split.classes.size(); ++id) {
    const auto& [objects, images, sizes] = split.classes[id];
    console.Say(absl::StrFormat("%8d%8d%8d%8d%8d  %s", objects, images, sizes[0], sizes[1],
                                sizes[2], names[id]));
    classes.push_back({{"class", names[id]},
                       {"objects", objects},
                       {"images", images},
                       {"small", sizes[0]},
                       {"medium", sizes[1]},
                       {"large", sizes[2]}});
  }
  Json json = {{"split", split.name},
               {"images", split.images},
               {"smallest", {split.smallest.width, split.smallest.height}},
               {"largest", {split.largest.width, split.largest.height}},
               {"classes", classes},
               {"images_without_labels",
                ShowList("Images without labels", split.images_without_labels, console)},
               {"labels_without_images",
                ShowList("Label files without images", split.labels_without_images, console)}};
  console.Say("");
  return json;
}

Json ShowCopies(std::string_view title,
                const std::vector<std::vector<doctor::ImageOfSplit>>& groups, Console& console) {
  Json json = Json::array();
  std::vector<std::string> lines;
  for (const auto& group : groups) {
    Json& members = json.emplace_back(Json::array());
    std::vector<std::string> parts;
    for (const auto& [split, path] : group) {
      members.push_back({{"split", split}, {"image", path}});
      parts.push_back(absl::StrCat(path, " (", split, ")"));
    }
    lines.push_back(absl::StrJoin(parts, " = "));
  }
  if (lines.empty()) console.Say(absl::StrCat(title, ": none"));
  ShowList(title, lines, console);
  return json;
}

absl::Status DrawSuspect(const doctor::Suspect& suspect, const std::vector<std::string>& names,
                         const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(Image image, ReadImage(suspect.image.path));
  std::vector<LabelledBox> boxes;
  if (const auto& label = suspect.label)
    boxes.push_back({label->box, "label: " + names[label->class_id], {220, 40, 40}});
  if (const auto& found = suspect.found)
    boxes.push_back({found->box,
                     absl::StrFormat("model: %s %.2f", names[found->class_id], found->confidence),
                     {30, 100, 220}});
  DrawBoxes(boxes, image);
  return WriteImage(path, image);
}

// Saves all as a table, and the first `top` as pictures.
absl::StatusOr<Json> ShowSuspects(const doctor::Report& report, size_t top,
                                  const std::filesystem::path& folder, Console& console) {
  console.Say(absl::StrCat("Likely mistakes in the labels: ", report.suspects.size()));
  console.Say("Rank  Score  Kind         Label        Model        Image");
  Json json = Json::array();
  std::string table = "rank,score,kind,label,model,x1,y1,x2,y2,split,image\n";
  for (size_t rank = 0; const doctor::Suspect& one : report.suspects) {
    const std::string label = one.label ? report.names[one.label->class_id] : "",
                      found = one.found ? report.names[one.found->class_id] : "";
    const auto [x1, y1, x2, y2] = one.label ? one.label->box : one.found->box;
    absl::StrAppendFormat(&table, "%d,%.3f,%s,%s,%s,%.1f,%.1f,%.1f,%.1f,%s,%s\n", ++rank, one.score,
                          one.kind, CsvText(label), CsvText(found), x1, y1, x2, y2, one.image.split,
                          CsvText(one.image.path));
    if (rank > top) continue;
    const std::filesystem::path picture = folder / absl::StrFormat("mistake_%02d.jpg", rank);
    LY_RETURN_IF_ERROR(DrawSuspect(one, report.names, picture));
    console.Say(absl::StrFormat("%4d  %.3f  %-12s %-12s %-12s %s", rank, one.score, one.kind, label,
                                found, one.image.path));
    json.push_back({{"score", one.score},
                    {"kind", one.kind},
                    {"label", one.label ? Json(label) : Json()},
                    {"model", one.found ? Json(found) : Json()},
                    {"bbox_xyxy", {x1, y1, x2, y2}},
                    {"split", one.image.split},
                    {"image", one.image.path},
                    {"picture", picture.string()}});
  }
  LY_RETURN_IF_ERROR(WriteFile(folder / "mistakes.csv", table));
  console.Say(absl::StrCat("Saved to ", folder.string()));
  return json;
}

absl::Status RunDoctor(const Arguments& arguments, Console& console) {
  doctor::Examination how = {.threads = arguments.Integer("threads"), .stop = &CatchInterrupts()};
  std::optional<Model> model;
  if (arguments.Has("model")) {
    LY_ASSIGN_OR_RETURN(model, LoadModel(arguments));
    how.model = &*model;
    how.task = TaskIdOf(model->info().task);
    if (!FindsBoxes(how.task))
      return Fail(
          kConfigUnsupported,
          absl::StrCat("Only a model that finds boxes can judge labels, and this one's task is ",
                       model->info().task, "."),
          "Leave out model.");
  } else if (arguments.Has("task")) {
    const TaskName* task = FindTask(arguments.Text("task"));
    if (!task ||
        !(FindsBoxes(task->id) || task->id == TaskId::kClassify || task->id == TaskId::kSemantic))
      return Fail(kConfigUnsupported, absl::StrCat("task is '", arguments.Text("task"), "'."),
                  "Use detect, segment, pose, obb, classify or semantic.");
    how.task = task->id;
  }
  const absl::StatusOr<doctor::Report> report = doctor::Examine(arguments.Text("data"), how);
  LY_RETURN_IF_ERROR(
      WithCode(absl::IsCancelled(report.status()) ? kInterrupted : CodeOfDataError(report.status()),
               report.status()));

  Json json = {
      {"data", arguments.Text("data")}, {"task", NameOf(how.task)}, {"splits", Json::array()}};
  for (const doctor::SplitReport& split : report->splits)
    json["splits"].push_back(ShowSplit(split, report->names, console));
  json["faults"] = ShowList("Faults", report->faults, console);
  json["duplicates"] = ShowCopies("Duplicates within a split", report->duplicates, console);
  json["leaks"] = ShowCopies("Leaks between splits", report->leaks, console);
  if (model) {
    LY_ASSIGN_OR_RETURN(const std::filesystem::path folder, NewRunFolder(arguments));
    LY_ASSIGN_OR_RETURN(json["mistakes"],
                        ShowSuspects(*report, arguments.Integer("top"), folder, console));
    json["save_dir"] = folder.string();
  }
  console.Print(json);
  return absl::OkStatus();
}

}  // namespace

Command DoctorCommand() {
  return {.name = "doctor",
          .summary = "Examine a dataset: its classes, copies, leaks and likely label mistakes.",
          .example = "data=data.yaml model=best.pt",
          .options = DoctorKeys(),
          .run = RunDoctor};
}

}  // namespace libreyolo::cli
