#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "export/formats.h"
#include "libreyolo/base/status.h"
#include "libreyolo/runtime/loaded_model.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/model_keys.h"

namespace libreyolo::cli {
namespace {

absl::Status RunInfo(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments));
  const ModelInfo& info = model.info();
  const auto say = [&](std::string_view label, const auto&... value) {
    console.Say(absl::StrFormat("%-12s%s", label, absl::StrCat(value...)));
  };
  say("Model:", info.path.string());
  say("Family:", info.family);
  say("Size:", info.size);
  say("Task:", info.task);
  say("Input size:", info.input_size.height, "x", info.input_size.width);
  say("Parameters:", info.parameters);
  say("Layers:", info.layers);
  say("Classes:", info.names.size());

  Json::object_t names;
  std::string line;
  for (const std::string& name : info.names) {
    if (!line.empty() && line.size() + name.size() > 90) console.Say(std::exchange(line, ""));
    absl::StrAppend(&line, "  ", names.size(), ": ", name);
    names.push_back({absl::StrCat(names.size()), name});  // emplace would search for the key.
  }
  console.Say(line);
  Json support;
  for (const exporting::Format& format : exporting::Formats())
    support[std::string(format.name)] = SupportOf(format, model.loaded().definition).tier;
  console.Print({{"model", arguments.Text("model")},
                 {"model_path", info.path.string()},
                 {"model_family", info.family},
                 {"size", info.size},
                 {"task", info.task},
                 {"input_size", {info.input_size.height, info.input_size.width}},
                 {"num_classes", info.names.size()},
                 {"class_names", names},
                 {"parameters", info.parameters},
                 {"trainable_parameters", info.trainable_parameters},
                 {"non_trainable_parameters", info.parameters - info.trainable_parameters},
                 {"layers", info.layers},
                 {"device", info.device},
                 {"export_support", support}});
  return absl::OkStatus();
}

}  // namespace

Command InfoCommand() {
  return {.name = "info",
          .summary = "Describe a model: family, size, parameters and classes.",
          .example = "model=LibreYOLOXn.pt",
          .options = ListingOnly({"model", "task"}, ModelKeys()),
          .run = RunInfo};
}

}  // namespace libreyolo::cli
