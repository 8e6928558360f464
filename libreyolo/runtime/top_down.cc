#include "libreyolo/behind.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

bool LooksAtRegions(const Model& model) { return !model.loaded().definition.region_class.empty(); }

absl::StatusOr<Results> PredictBehind(const Model& detector, const Model& model,
                                      const ImageView& image, PredictOptions options) {
  if (!LooksAtRegions(model))
    return Invalid(model.info().family, " looks at whole images, and needs no detector.");
  const std::string_view wanted = model.loaded().definition.region_class;
  const std::vector<std::string>& names = detector.info().names;
  PredictOptions finding = {.conf = options.conf, .iou = options.iou, .max_det = options.max_det};
  for (int id = 0; id < std::ssize(names); ++id) {
    if (names.size() == 1 || absl::AsciiStrToLower(names[id]) == wanted)
      finding.classes.push_back(id);
  }
  if (finding.classes.empty() || !FindsBoxes(detector.loaded().task->id))
    return Invalid(detector.info().path.string(), ": it finds no boxes of the class '", wanted,
                   "'. Use another detector.");
  LY_ASSIGN_OR_RETURN(Results found, detector.Predict(image, finding));
  options.regions = std::move(found.detections);
  LY_ASSIGN_OR_RETURN(Results results, model.Predict(image, options));
  for (const auto stage : {&Speed::preprocess_ms, &Speed::forward_ms, &Speed::postprocess_ms})
    results.speed.*stage += found.speed.*stage;
  return results;
}

}  // namespace libreyolo
