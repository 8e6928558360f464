// The outputs of one stage of a decoder, and the objects that its queries answer for.
#ifndef LIBREYOLO_TRAIN_TORCH_STAGE_H_
#define LIBREYOLO_TRAIN_TORCH_STAGE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/train/match/queries.h"
#include "libreyolo/train/torch/terms.h"

namespace libreyolo::train::loss {

// Only the first two are always defined. Apart from the map, each starts with [batch, queries].
struct Stage {
  // Takes the queries from `begin` up to `end`.
  Stage(const LossInputs& in, const std::string& name, int64_t begin = 0, int64_t end = INT32_MAX);

  // Each image's matches. `costs` gives further costs, as [queries, objects], for an image that has
  // objects, or else an undefined tensor.
  std::vector<QueryMatches> Match(
      MatchCost kind,
      absl::FunctionRef<Tensor(int64_t image)> costs = [](int64_t) { return Tensor(); }) const;
  Picks Pick(const std::vector<QueryMatches>& matches) const;

  // Adds "bbox" and "giou", and returns the overlaps.
  Tensor AddBoxTerms(const Picks& picks, double count, Terms& terms) const;
  // The overlap of each pick with its object, as a constant.
  Tensor OverlapsOf(const Picks& picks) const;
  // The mask logits of the picks, as [picks, height, width].
  Tensor MasksOf(const Picks& picks) const;

  const Batch& batch;
  const int groups;
  Tensor logits, boxes, bins, angles, keypoints, mask_queries, mask_map;
  int first_column = 0;  // That of class 0.
};

// "0", "1" and so on.
std::vector<std::string> LayerNames(const LossInputs& in);

// What a sum over the batch's objects, each counted `copies` times, is divided by.
double ObjectCount(const LossInputs& in, int copies = 1);

}  // namespace libreyolo::train::loss

#endif  // LIBREYOLO_TRAIN_TORCH_STAGE_H_
