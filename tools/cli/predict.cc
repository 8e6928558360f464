#include <utility>

#include "libreyolo/base/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/job_keys.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

absl::Status RunPredict(const Arguments& arguments, Console& console) {
  Job job;
  if (arguments.Has("source")) {
    job.source = SourceAsShown(arguments);
    LY_ASSIGN_OR_RETURN(job.sources,
                        ReadSources(SourceItems(arguments), arguments, Order::kByName));
  } else {
    console.Log(
        "No source was given, so the sample photo is used (\"Coffee cup\" by Rachel Michetti, "
        "CC0).");
    job.sources = SampleSource();
    job.source = job.sources.items[0].location;
  }
  return RunJob(std::move(job), arguments, console);
}

}  // namespace

Command PredictCommand() {
  const Option source = {
      .key = "source",
      .help = "An image, video, folder, pattern, .txt list, URL, camera number or - for stdin."};
  return {.name = "predict",
          .summary = "Run a model on images and videos.",
          .example = "model=LibreYOLOXn.pt source=photo.jpg save=true",
          .options = Joined({{source},
                             ModelKeys("yolox-s"),
                             PredictionKeys(),
                             JobKeys(),
                             RunFolderKeys("runs/detect", "predict")}),
          .run = RunPredict};
}

}  // namespace libreyolo::cli
