#include "export/formats.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/families.h"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

absl::Status RunFormats(const Arguments& arguments, Console& console) {
  std::optional<models::Definition> definition;
  std::string task;
  if (arguments.Has("family")) {
    const auto family =
        std::ranges::find(models::Families(), arguments.Text("family"), &models::Family::name);
    models::Family::Size first = {};
    if (family != models::Families().end()) {
      const auto of_task = std::ranges::find(family->sizes, TaskIdOf(arguments.Text("task")),
                                             &models::Family::Size::task);
      first = of_task == family->sizes.end() ? family->sizes[0] : *of_task;
    }
    task = arguments.Has("task") ? arguments.Text("task") : NameOf(first.task);
    LY_ASSIGN_OR_RETURN(
        const models::Family* found,
        WithCode(kConfigUnsupported, models::FindFamily(arguments.Text("family"), first.name)));
    LY_RETURN_IF_ERROR(WithCode(kConfigUnsupported, CheckTask(*found, first.name, task)));
    LY_ASSIGN_OR_RETURN(
        definition,
        found->define({.size = std::string(first.name), .classes = 1, .task = first.task}));
  }
  Json rows;
  console.Say("Format       Ending        Precisions      Needs");
  for (const exporting::Format& format : exporting::Formats()) {
    Json row = {{"name", format.name},
                {"extension", format.ending},
                {"int8", format.int8},
                {"fp16", format.fp16},
                {"requires_onnx", format.made_from == "onnx"}};
    if (!format.alias.empty()) row["aliases"] = {format.alias};
    const exporting::Support support =
        definition ? SupportOf(format, *definition) : exporting::Support();
    if (definition)
      row.update({{"tier", support.tier},
                  {"reason", support.reason},
                  {"constraint", format.rectangles ? Json() : Json("square input")}});
    console.Say(absl::StrFormat(
        "%-12s %-13s %-15s %-18s %s %s", format.name, format.ending,
        absl::StrFormat("fp32%s%s", format.fp16 ? " fp16" : "", format.int8 ? " int8" : ""),
        format.packages, support.tier, support.reason));
    rows.push_back(std::move(row));
  }
  console.Print({{"formats", rows},
                 {"family", definition ? Json(arguments.Text("family")) : Json()},
                 {"task", definition ? Json(task) : Json()}});
  return absl::OkStatus();
}

}  // namespace

Command FormatsCommand() {
  return {
      .name = "formats",
      .summary = "List the formats that export writes.",
      .example = "family=yolo9",
      .options = {{"family", Type::kText, "", "Also show each format's support for this family."},
                  {"task", Type::kText, "",
                   "Task to show support for; the family's first by default."}},
      .run = RunFormats};
}

}  // namespace libreyolo::cli
