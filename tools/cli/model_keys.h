// The keys of every subcommand that runs a model.
#ifndef TOOLS_CLI_MODEL_KEYS_H_
#define TOOLS_CLI_MODEL_KEYS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "tools/cli/arguments.h"

namespace libreyolo::cli {

// model, threads, device, backend and half. Without a default, `model` is required.
Options ModelKeys(std::string_view default_model = {});
// Without `obey_half`, that key is left to the caller.
absl::StatusOr<Model> LoadModel(const Arguments& arguments, bool obey_half = true);

// The model that the key `model` names.
absl::StatusOr<Model> LoadNamedModel(const Arguments& arguments, const LoadOptions& options);

// Of the key `device`. The check hands the process over to libreyolo-torch if that is a GPU.
bool WantsGpu(const Arguments& arguments);
absl::Status CheckDevice(const Arguments& arguments);

// Reads 640 or 480x640.
absl::StatusOr<ImageSize> ReadSize(std::string_view text);

// conf, iou, imgsz, classes, max_det and agnostic_nms.
Options DetectionKeys(std::string_view default_conf = "0.25",
                      std::string_view default_iou = "0.45");
// The result's `imgsz` is the size that the model will use.
// LoadModel, and then the `classes` of DetectionKeys for a model that reads text.
absl::StatusOr<Model> LoadPromptedModel(const Arguments& arguments);
absl::StatusOr<PredictOptions> ReadPredictOptions(const Arguments& arguments, const Model& model);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_MODEL_KEYS_H_
