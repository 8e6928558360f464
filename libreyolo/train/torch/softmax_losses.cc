// The losses in which classes exclude each other: those of DETR, classifiers and maps of classes.
#include <ATen/ops/cross_entropy_loss.h>

#include <algorithm>

#include "libreyolo/train/torch/stage.h"

namespace libreyolo::train::loss {
namespace {

// Summed. The classes are along the second axis of `logits`.
Tensor SoftmaxLoss(const Tensor& logits, const Tensor& classes,
                   const std::vector<float>& weights = {}) {
  return at::cross_entropy_loss(logits, classes,
                                weights.empty() ? Tensor() : Uploaded(weights, logits),
                                at::Reduction::Sum, kUnlabelled);
}

}  // namespace

Terms SoftmaxQueries(const LossInputs& in) {
  constexpr double kEmptyWeight = 0.1;  // Most queries find nothing, so each of those counts less.
  const double count = ObjectCount(in);
  Terms terms;
  for (const std::string& name : LayerNames(in)) {
    const Stage stage(in, name);
    const Picks picks = stage.Pick(stage.Match(MatchCost::kSoftmax));
    const Tensor logits = stage.logits.flatten(0, 1);
    std::vector<int64_t> classes(logits.size(0), logits.size(1) - 1);
    for (size_t i = 0; i < picks.rows.size(); ++i) classes[picks.rows[i]] = picks.class_ids[i];
    std::vector<float> weights(logits.size(1), 1);
    weights.back() = kEmptyWeight;
    const double total = in.normalizer(
        picks.count() + kEmptyWeight * (static_cast<double>(classes.size()) - picks.count()));
    Add(terms, "ce", SoftmaxLoss(logits, Uploaded(classes, logits), weights).div(total));
    stage.AddBoxTerms(picks, count, terms);
  }
  return terms;
}

Terms ImageClasses(const LossInputs& in) {
  const Tensor& logits = in.outputs.at("output");
  std::vector<int64_t> classes;
  for (const Targets& objects : in.step_input.batch.objects)
    classes.push_back(objects.at(0).class_id);
  return {{"ce", SoftmaxLoss(logits, Uploaded(classes, logits), in.options.class_weights)
                     .div(logits.size(0))}};
}

Terms PixelClasses(const LossInputs& in) {
  const Tensor& logits = in.outputs.at("semantic_logits");
  std::vector<int32_t> classes;
  for (const PixelMap<int32_t>& map : in.step_input.batch.class_maps)
    classes.insert(classes.end(), map.values.begin(), map.values.end());
  const double labelled = in.normalizer(
      static_cast<double>(std::ssize(classes) - std::ranges::count(classes, kUnlabelled)));
  return {{"sem", SoftmaxLoss(logits, Uploaded(classes, logits)
                                          .view({logits.size(0), logits.size(2), logits.size(3)}))
                      .div(labelled)}};
}

}  // namespace libreyolo::train::loss
