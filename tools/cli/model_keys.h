// The keys of every subcommand that runs a model.
#ifndef TOOLS_CLI_MODEL_KEYS_H_
#define TOOLS_CLI_MODEL_KEYS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/network.h"
#include "libreyolo/options/arguments.h"
#include "libreyolo/options/errors.h"
#include "libreyolo/options/prediction_keys.h"

namespace libreyolo::cli {

// model, threads, device, backend and half. Without a default, `model` is required.
Options ModelKeys(std::string_view default_model = {});
// Without `obey_half`, that key is left to the caller.
absl::StatusOr<LoadOptions> ReadLoadOptions(const Arguments& arguments, bool obey_half = true);
absl::StatusOr<Model> LoadModel(const Arguments& arguments, bool obey_half = true);

// The model that the key `model` names.
absl::StatusOr<Model> LoadNamedModel(const Arguments& arguments, const LoadOptions& options);
// The same for an ONNX file that is run on tensors.
absl::StatusOr<Network> LoadNetwork(const Arguments& arguments);
ErrorCode CodeOfLoadError(const absl::Status& status);

// These read the key `device`. The check hands the process over to libreyolo-torch if that is a
// GPU.
bool WantsGpu(const Arguments& arguments);
absl::Status CheckDevice(const Arguments& arguments);

// Loads the model and, if it is an open-vocabulary one, gives it the texts of `classes`.
absl::StatusOr<Model> LoadPromptedModel(const Arguments& arguments, bool obey_half = true);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_MODEL_KEYS_H_
