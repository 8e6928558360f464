// The keys that show a model where to look.
#ifndef TOOLS_CLI_PROMPT_KEYS_H_
#define TOOLS_CLI_PROMPT_KEYS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "tools/cli/arguments.h"

namespace libreyolo::cli {

Options PromptKeys();

absl::StatusOr<std::vector<Box>> ReadBoxes(const Arguments& arguments);
// Does nothing unless the model takes prompts, but refuses points then.
absl::Status ReadPrompts(const Arguments& arguments, const Model& model, PredictOptions& options);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_PROMPT_KEYS_H_
