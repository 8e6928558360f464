// The keys that say how a model predicts, as the command and the server take them.
#ifndef LIBREYOLO_OPTIONS_PREDICTION_KEYS_H_
#define LIBREYOLO_OPTIONS_PREDICTION_KEYS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/options/arguments.h"

namespace libreyolo {

// Reads 640 or 480x640.
absl::StatusOr<ImageSize> ReadSize(std::string_view text);

// imgsz, classes and the rows of PredictKeys().
Options PredictionKeys(const PredictOptions& defaults = {});
// Gives an open-vocabulary model the texts of `classes`. Any other model is returned as it is.
absl::StatusOr<Model> WithPromptedClasses(const Arguments& arguments, const Model& model);
// The ids of the classes that `key` lists by id or by name.
absl::StatusOr<std::vector<int>> ReadClassIds(const Arguments& arguments, std::string_view key,
                                              const Model& model);
// The result's `imgsz` is the size that the model will use.
absl::StatusOr<PredictOptions> ReadPredictOptions(const Arguments& arguments, const Model& model);

// tiling and overlap_ratio.
Options TilingKeys();
// Returns nothing without `tiling`. With it, makes `options.imgsz` square.
absl::StatusOr<std::optional<double>> ReadTileOverlap(const Arguments& arguments,
                                                      const Model& model, PredictOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_PREDICTION_KEYS_H_
