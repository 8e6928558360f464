// What `predict` and `track` share: running a model over sources, and saving what it finds.
#ifndef TOOLS_CLI_JOB_H_
#define TOOLS_CLI_JOB_H_

#include <functional>
#include <optional>

#include "libreyolo/model.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/pipeline/outputs.h"
#include "libreyolo/pipeline/read_frames.h"
#include "libreyolo/pipeline/sources.h"
#include "tools/cli/command.h"

namespace libreyolo::cli {

// The keys for reading sources and for saving, apart from `source` and RunFolderKeys.
Options JobKeys();

absl::StatusOr<Sources> ReadSources(const Arguments& arguments, Order order);

struct Job {
  Sources sources;
  // RunJob adds what JobKeys say to these two.
  FrameOptions frames;
  OutputOptions outputs;
  std::optional<Model> detector;  // Finds the regions that the model looks at.
  // Gets each frame in order, after the model.
  std::function<void(Frame&)> refine = [](Frame&) {};
};

absl::Status RunJob(Job job, const Arguments& arguments, Console& console);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_JOB_H_
