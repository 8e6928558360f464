#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/models/families.h"
#include "libreyolo/weights/import.h"
#include "nlohmann/json.hpp"
#include "tools/cli/checkpoint_key.h"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

absl::Status CheckTensors(const Checkpoint& checkpoint) {
  const absl::StatusOr<models::Definition> definition = models::Define(checkpoint);
  if (absl::IsUnimplemented(definition.status()) || !checkpoint.extras["quant"].is_none()) {
    Warn("This version cannot run that model, so its tensors are not checked.");
    return absl::OkStatus();
  }
  LY_RETURN_IF_ERROR(definition.status());
  const graph::Graph graph =
      definition->networks[0].build(definition->Allowed(checkpoint.imgsz), graph::Mode::kInfer);
  return LoadParameters(graph.declarations(), checkpoint.tensors).status();
}

absl::StatusOr<Imported> ImportWhole(const TorchFile& file, const std::filesystem::path& source) {
  LY_ASSIGN_OR_RETURN(Imported imported,
                      Import(file, source.filename().string(), models::Recognizers()));
  LY_RETURN_IF_ERROR(CheckTensors(imported.checkpoint));
  return imported;
}

absl::StatusOr<std::filesystem::path> Write(const Checkpoint& checkpoint,
                                            const std::filesystem::path& source,
                                            const std::filesystem::path& output) {
  if (output.empty()) return WriteConverted(checkpoint, source);
  if (std::error_code absent; std::filesystem::equivalent(source, output, absent)) {
    return Fail(kConfigConflict,
                "output is the file to convert, which would lose what is left out.",
                "Give another name.");
  }
  LY_RETURN_IF_ERROR(WriteCheckpoint(output, checkpoint));
  return output;
}

absl::Status RunConvert(const Arguments& arguments, Console& console) {
  const std::filesystem::path source = GivenCheckpoint(arguments);
  LY_ASSIGN_OR_RETURN(const TorchFile file,
                      ReadGivenCheckpoint(arguments, {.allow_stand_ins = true}));
  LY_ASSIGN_OR_RETURN(
      const Imported imported,
      WithCode(kModelLoadFailed, About(source.string(), ImportWhole(file, source))));
  const Checkpoint& checkpoint = imported.checkpoint;
  LY_ASSIGN_OR_RETURN(const std::filesystem::path output,
                      WithCode(kSaveFailed, Write(checkpoint, source, arguments.Text("output"))));

  console.Say(absl::StrCat("Wrote ", output.string(), ": ", checkpoint.family, "-", checkpoint.size,
                           ", ", checkpoint.task, ", ", checkpoint.names.size(), " classes."));
  if (!imported.weights_key.empty())
    console.Say(absl::StrCat("The weights were under '", imported.weights_key, "'."));
  if (!imported.skipped_keys.empty()) {
    console.Say("Left out, as they are not plain data: " +
                absl::StrJoin(imported.skipped_keys, ", "));
  }
  console.Print({{"path", source.string()},
                 {"output_path", output.string()},
                 {"model_family", checkpoint.family},
                 {"size", checkpoint.size},
                 {"task", checkpoint.task},
                 {"nc", checkpoint.names.size()},
                 {"weights_key", imported.weights_key},
                 {"skipped_keys", imported.skipped_keys}});
  return absl::OkStatus();
}

}  // namespace

Command ConvertCommand() {
  return {.name = "convert",
          .summary = "Write an upstream or legacy checkpoint in LibreYOLO's schema.",
          .example = "path=yolox_s.pth",
          .options = Joined(
              {kCheckpointKeys,
               {{"output", Type::kText, "", "The file to write; beside the source by default."}}}),
          .run = RunConvert};
}

}  // namespace libreyolo::cli
