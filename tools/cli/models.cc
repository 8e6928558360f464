#include <algorithm>
#include <string>
#include <vector>

#include <functional>
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/models/families.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/snapshots.h"
#include "libreyolo/weights/sources.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

bool CanRun(const PublishedFamily& family) {
  return std::ranges::count(models::Families(), family.name, &models::Family::name) > 0;
}

Json Describe(const PublishedFamily& family) {
  Json task_sizes = Json::object(), published = Json::array(), unpublished = Json::object();
  Json sizes = Json::array(), tasks = Json::array();
  const auto add_once = [](Json& list, std::string_view item) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  };
  for (const WeightName& name : family.Names()) {
    const auto [height, width] = name.input_size;
    task_sizes[name.task][name.size] = height == width ? Json(height) : Json{height, width};
    add_once(sizes, name.size);
    add_once(tasks, name.task);
    if (const absl::Status source = SourceOf(name).status(); source.ok()) {
      published.push_back(name.Alias());
    } else {
      unpublished[name.Alias()] = source.message();
    }
  }
  // The nulls are there for scripts that were written for Python's command.
  return {{"name", family.name},
          {"sizes", sizes},
          {"default_imgsz", task_sizes[family.DefaultTask()]},
          {"task_sizes", task_sizes},
          {"tasks", tasks},
          {"default_task", family.DefaultTask()},
          {"cli_names", published},
          {"cli_command", nullptr},
          {"unpublished_names", unpublished},
          {"python_class", family.prefix},
          {"available", CanRun(family)},
          {"optional_extra", nullptr},
          {"install_hint", nullptr}};
}

Json DescribeSnapshots() {
  Json all = Json::object();
  for (const SnapshotModel& model : SnapshotModels()) {
    Json& family = all[model.family];
    family["name"] = model.family;
    family["sizes"].push_back(model.size);
    family["default_imgsz"][model.size] = family["task_sizes"][model.task][model.size] =
        model.imgsz;
    family["cli_names"].push_back(absl::StrCat(model.family, "-", model.size));
    family.update({{"tasks", {model.task}},
                   {"default_task", model.task},
                   {"cli_command", nullptr},
                   {"unpublished_names", Json::object()},
                   {"python_class", model.prefix},
                   {"available", true},
                   {"optional_extra", nullptr},
                   {"install_hint", nullptr}});
  }
  return all;
}

void SayNames(const PublishedFamily& family, Console& console) {
  for (const WeightName& name : family.Names()) {
    console.Say(absl::StrFormat("  %-28s %-36s %-9s %dx%d%s", name.Alias(), name.Stem() + ".pt",
                                name.task, name.input_size.height, name.input_size.width,
                                SourceOf(name).ok() ? "" : "  not published"));
  }
}

absl::Status RunModels(const Arguments& arguments, Console& console) {
  if (console.json()) {
    console.BeginList({}, "families");
    for (const PublishedFamily& family : Catalog()) console.AddToList(Describe(family));
    for (const Json& family : DescribeSnapshots()) console.AddToList(family);
    return absl::OkStatus();
  }
  console.Say("Models that this version runs (name, file, task, input):");
  for (const PublishedFamily& family : Catalog()) {
    if (CanRun(family)) SayNames(family, console);
  }
  for (const SnapshotModel& model : SnapshotModels()) {
    console.Say(absl::StrFormat(
        "  %-28s %-36s %-9s %dx%d", absl::StrCat(model.family, "-", model.size),
        absl::StrCat(model.prefix, model.size, "/"), model.task, model.imgsz, model.imgsz));
  }
  console.Say("");
  if (!arguments.Flag("all")) {
    console.Say(absl::StrCat("--all lists ", std::ranges::count_if(Catalog(), std::not_fn(CanRun)),
                             " more families, which it only downloads and inspects."));
    return absl::OkStatus();
  }
  console.Say("Models that it only downloads and inspects:");
  for (const PublishedFamily& family : Catalog()) {
    if (!CanRun(family)) SayNames(family, console);
  }
  return absl::OkStatus();
}

}  // namespace

Command ModelsCommand() {
  return {.name = "models",
          .summary = "List the names of the models.",
          .example = "--all",
          .options = {{"all", Type::kFlag, "", "Also list those that this version cannot run."}},
          .run = RunModels};
}

}  // namespace libreyolo::cli
