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

// conf, iou, imgsz, classes, max_det and agnostic_nms.
Options DetectionKeys(std::string_view default_conf = "0.25",
                      std::string_view default_iou = "0.45");
// The result's `imgsz` is the size that the model will use.
absl::StatusOr<PredictOptions> ReadPredictOptions(const Arguments& arguments, const Model& model);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_MODEL_KEYS_H_
