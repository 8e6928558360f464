// What `predict` and `track` share: running a model over sources, and saving what it finds.
#ifndef TOOLS_CLI_JOB_H_
#define TOOLS_CLI_JOB_H_

#include <optional>
#include <string>

#include "libreyolo/model.h"
#include "libreyolo/pipeline/follower.h"
#include "libreyolo/pipeline/outputs.h"
#include "libreyolo/pipeline/read_frames.h"
#include "libreyolo/pipeline/sources.h"
#include "tools/cli/command.h"

namespace libreyolo::cli {

struct Job {
  std::string source;  // As it is shown.
  Sources sources;
  // RunJob adds what JobKeys say to these two.
  FrameOptions frames;
  OutputOptions outputs;
  std::optional<Model> detector;  // Finds the regions that the model looks at.
  std::optional<FollowOptions> following;
  std::optional<double> conf;  // The default, unless that is the model's.
};

absl::Status RunJob(Job job, const Arguments& arguments, Console& console);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_JOB_H_
