// The keys that show a model where to look.
#ifndef LIBREYOLO_OPTIONS_PROMPT_KEYS_H_
#define LIBREYOLO_OPTIONS_PROMPT_KEYS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/options/arguments.h"

namespace libreyolo {

Options PromptKeys();

// Sets the prompts of a promptable model, or the regions of a top-down one. For any other model,
// points and boxes are errors.
absl::Status ReadPrompts(const Arguments& arguments, const Model& model, PredictOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_PROMPT_KEYS_H_
