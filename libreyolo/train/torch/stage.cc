#include "libreyolo/train/torch/stage.h"

#include <ATen/core/grad_mode.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace libreyolo::train::loss {

Stage::Stage(const LossInputs& in, const std::string& name, int64_t begin, int64_t end)
    : batch(in.step_input.batch), groups(in.options.loss.groups) {
  for (const auto& [kind, part] : {std::pair("logits.", &logits),
                                   {"boxes.", &boxes},
                                   {"bins.", &bins},
                                   {"angles.", &angles},
                                   {"keypoints.", &keypoints},
                                   {"mask_queries.", &mask_queries}}) {
    if (const auto found = in.outputs.find(kind + name); found != in.outputs.end())
      *part = found->second.slice(1, begin, end);
  }
  if (mask_queries.defined()) mask_map = in.outputs.at("mask_map." + name);
  first_column =
      keypoints.defined();  // A model of poses keeps its first column for the background.
}

std::vector<QueryMatches> Stage::Match(MatchCost kind,
                                       absl::FunctionRef<Tensor(int64_t image)> costs) const {
  const at::NoGradGuard no_gradients;
  const Tensor places = OnHost(boxes),
               scores = OnHost(kind == MatchCost::kSoftmax ? logits.log_softmax(2) : logits);
  const int each = static_cast<int>(places.size(1)) / groups;
  std::vector<QueryMatches> matches(batch.objects.size());
  for (int64_t image = 0; image < places.size(0); ++image) {
    if (batch.objects[image].empty()) continue;
    Tensor further = costs(image);
    if (further.defined()) further = OnHost(further);
    for (int first = 0; first < each * groups; first += each) {
      const QueryPredictions group = {
          {static_cast<const UnitBox*>(places[image][first].data_ptr()), static_cast<size_t>(each)},
          scores[image][first].data_ptr<float>(),
          static_cast<int>(scores.size(2)),
          first_column,
          further.defined() ? further[first].data_ptr<float>() : nullptr};
      for (const auto [query, object] :
           MatchQueries(group, batch.objects[image], batch.size(), kind))
        matches[image].push_back({first + query, object});
    }
  }
  return matches;
}

Picks Stage::Pick(const std::vector<QueryMatches>& matches) const {
  Picks picks;
  for (int64_t image = 0; image < std::ssize(matches); ++image) {
    for (const auto [query, object] : matches[image]) {
      const Target& one = batch.objects[image][object];
      picks.Add(image * boxes.size(1) + query, one, first_column + one.class_id,
                UnitBoxOf(one, batch.size()));
    }
  }
  return picks;
}

Tensor Stage::AddBoxTerms(const Picks& picks, double count, Terms& terms) const {
  const Tensor found = picks.Of(boxes), wanted = picks.Boxes(found);
  const Overlap overlap(CornerRows(found), CornerRows(wanted));
  Add(terms, "bbox", found.sub(wanted).abs().sum().mul(5 / count));
  Add(terms, "giou", OneMinus(overlap.Generalized()).sum().mul(2 / count));
  return overlap.iou.detach();
}

Tensor Stage::OverlapsOf(const Picks& picks) const {
  return Overlap(CornerRows(picks.Of(boxes.detach())), CornerRows(picks.Boxes(boxes))).iou;
}

Tensor Stage::MasksOf(const Picks& picks) const {
  const Tensor queries = picks.Of(mask_queries);
  std::vector<Tensor> masks;
  int64_t begin = 0;
  for (const Tensor& map : mask_map.unbind(0)) {
    const int64_t limit = (std::ssize(masks) + 1) * boxes.size(1);
    const int64_t end = std::ranges::count_if(picks.rows, [&](int64_t row) { return row < limit; });
    masks.push_back(queries.slice(0, std::exchange(begin, end), end).matmul(map.flatten(1)));
  }
  return at::cat(masks).unflatten(1, {mask_map.size(2), mask_map.size(3)});
}

std::vector<std::string> LayerNames(const LossInputs& in) {
  std::vector<std::string> names;
  while (in.outputs.contains(absl::StrCat("logits.", names.size())))
    names.push_back(absl::StrCat(names.size()));
  return names;
}

double ObjectCount(const LossInputs& in, int copies) {
  size_t count = 0;
  for (const Targets& objects : in.step_input.batch.objects) count += objects.size();
  return in.normalizer(static_cast<double>(count * copies));
}

}  // namespace libreyolo::train::loss
