#include "libreyolo/quantize/accuracy.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/eval/headline.h"
#include "libreyolo/quantize/images.h"
#include "libreyolo/validate.h"

namespace libreyolo::quantize {

double Accuracy::DropTo(const Accuracy& after) const {
  const double drop = headline - after.headline;
  return box_map ? std::max(drop, *box_map - *after.box_map) : drop;
}

absl::StatusOr<AccuracyMeter> AccuracyMeter::Make(const Model& float_model,
                                                  const std::filesystem::path& data) {
  constexpr int kMostUnlabelledImages = 128;  // They stay in memory.
  const Task& task = *float_model.loaded().task;
  AccuracyMeter meter;
  meter.data_ = data;
  meter.metric_ = HeadlineMetric(task.id);
  if (!meter.metric_.empty()) return meter;

  meter.metric_ = task.similarity;
  LY_ASSIGN_OR_RETURN(const ImageSet images, ImageSet::Open(data, "val", float_model.loaded()));
  const auto add = [&](TrialImage image) {
    return meter.unlabelled_.Add(float_model, std::move(image));
  };
  LY_RETURN_IF_ERROR(images.ForEach(kMostUnlabelledImages, add).status());
  return meter;
}

absl::StatusOr<Accuracy> AccuracyMeter::Measure(const Model& model) const {
  Accuracy accuracy;
  if (unlabelled_.size() > 0) {
    LY_ASSIGN_OR_RETURN(accuracy.headline, unlabelled_.SimilarityOf(model));
    return accuracy;
  }
  LY_ASSIGN_OR_RETURN(Validation validation, Validate(model, data_));
  if (FindsBoxes(model.loaded().task->id)) {
    accuracy.box_map = validation.metrics.map50_95;
    validation.named.emplace_back(kBoxMetric, *accuracy.box_map);
  }
  const auto named = std::ranges::find(validation.named, metric_, &NamedMetrics::value_type::first);
  if (named == validation.named.end())
    return absl::InternalError(absl::StrCat("validation gave no ", metric_, "."));
  accuracy.headline = named->second;
  return accuracy;
}

}  // namespace libreyolo::quantize
