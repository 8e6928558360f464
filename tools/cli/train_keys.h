// The keys of `train`, and the settings that they give.
#ifndef TOOLS_CLI_TRAIN_KEYS_H_
#define TOOLS_CLI_TRAIN_KEYS_H_

#include "absl/status/statusor.h"
#include "libreyolo/options/arguments.h"
#include "libreyolo/train.h"

namespace libreyolo::cli {

Options TrainKeys();

// Adds the keys of the YAML file that `cfg` names. Those that were typed win.
absl::StatusOr<Arguments> WithConfigFile(Arguments arguments);

absl::Status ApplyTrainKeys(const Arguments& arguments, Training& training);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_TRAIN_KEYS_H_
