// RF-DETR's loss. Each of its groups of queries is matched to all the objects.
#include "libreyolo/train/torch/mask_terms.h"
#include "libreyolo/train/torch/stage.h"

namespace libreyolo::train::loss {
namespace {

Tensor AnglesOf(const std::vector<const Target*>& objects, const Stage& stage) {
  std::vector<float> angles;
  for (const Target* one : objects)
    angles.push_back(UnitRotatedBoxOf(*one, stage.batch.size()).angle);
  return Uploaded(angles, stage.angles);
}

// A box that is turned by half a turn is the same box.
Tensor AngleLoss(const Tensor& found, const Tensor& wanted) {
  return OneMinus(found.sub(wanted).mul(2).cos());
}

// [batch, queries, columns, keypoints, numbers]
Tensor KeypointsByColumn(const Stage& stage) {
  return stage.keypoints.unflatten(2, {stage.logits.size(2), -1});
}

// `found` ends in [objects, keypoints, numbers], and the terms lack the last two of those axes.
// Distances count in shares of the object's size.
Terms KeypointTerms(const Tensor& found, const std::vector<const Target*>& objects,
                    ImageSize size) {
  const Tensor wanted = KeypointsOf(objects, found.size(-2), size, found),
               confidence = wanted.select(2, 2);
  std::vector<double> areas;
  for (const Target* one : objects)
    areas.push_back(double{one->box.width()} * one->box.height() / size.width / size.height);
  const Tensor area = Uploaded(areas, found).unsqueeze(1),
               labelled = confidence.gt(0).to(found.scalar_type());
  const Tensor share = labelled.div(labelled.sum(1, true).clamp_min(1)),
               error = First(found).sub(First(wanted));
  const auto number = [&](int i) { return found.select(-1, i); };

  // Numbers 4 to 6 are a triangular root of the precision, with its diagonal as logarithms.
  const Tensor across =
                   number(4).exp().mul(error.select(-1, 0)).add(number(5).mul(error.select(-1, 1))),
               down = number(6).exp().mul(error.select(-1, 1));
  const Tensor surprise =
      across.square().add(down.square()).div(area.mul(2)).sub(number(4)).sub(number(6));
  return {{"keypoints_l1", error.abs().sum(-1).div(area.sqrt()).mul(share).sum(-1)},
          {"keypoints_findable", CrossEntropies(number(2), labelled).mean(-1)},
          {"keypoints_visible",
           CrossEntropies(number(3), confidence.eq(1).to(found.scalar_type())).mean(-1)},
          {"keypoints_nll", surprise.mul(share).sum(-1)}};
}

Tensor KeypointCosts(const Stage& stage, int64_t image) {
  const Targets& objects = stage.batch.objects[image];
  std::vector<int64_t> columns;
  for (const Target& one : objects) columns.push_back(stage.first_column + one.class_id);
  const Tensor found =
      KeypointsByColumn(stage)[image].index_select(1, Uploaded(columns, stage.logits));
  Tensor sum = found.new_zeros({});
  for (const auto& [name, term] : KeypointTerms(found, PointersTo(objects), stage.batch.size()))
    sum = sum.add(term);
  return sum;
}

// A query's score should be a mix of its overlap and of that score itself. The other queries count
// as much as they claim.
Tensor IouAwareLoss(const Stage& stage, const Picks& picks) {
  const Tensor scores = stage.logits.sigmoid(), marks = picks.Marks(scores);
  const Tensor own = picks.Of(scores.detach())
                         .gather(1, Uploaded(picks.class_ids, scores).unsqueeze(1))
                         .squeeze(1);
  const Tensor wanted =
      picks.Spread(own.pow(0.25).mul(stage.OverlapsOf(picks).pow(0.75)).clamp_min(0.01), scores);
  return CrossEntropies(stage.logits, wanted)
      .mul(scores.square().mul(OneMinus(marks)).add(marks))
      .sum();
}

void ScoreGroups(const LossInputs& in, const Stage& stage, double count, Terms& terms) {
  const bool masks = stage.mask_map.defined();
  const Tensor points = masks ? DrawMaskPoints(in, stage) : Tensor();
  const Picks picks = stage.Pick(stage.Match(MatchCost::kFocal, [&](int64_t image) {
    if (masks) return SampledMaskCosts(in, stage, image, points);
    if (stage.keypoints.defined()) return KeypointCosts(stage, image);
    if (!stage.angles.defined()) return Tensor();
    return AngleLoss(stage.angles[image], AnglesOf(PointersTo(stage.batch.objects[image]), stage))
        .div(2);
  }));

  Add(terms, "ce", IouAwareLoss(stage, picks).mul((masks ? 5 : 1) / count));
  stage.AddBoxTerms(picks, count, terms);
  if (masks) AddSampledMaskTerms(in, stage, picks, count, terms);
  if (stage.angles.defined())
    Add(terms, "angle",
        AngleLoss(picks.Of(stage.angles).squeeze(1), AnglesOf(picks.objects, stage))
            .sum()
            .div(count));
  if (!stage.keypoints.defined()) return;
  const Tensor places = Uploaded(picks.rows, stage.logits)
                            .mul(stage.logits.size(2))
                            .add(Uploaded(picks.class_ids, stage.logits));
  const Tensor found = KeypointsByColumn(stage).flatten(0, 2).index_select(0, places);
  for (const auto& [name, term] : KeypointTerms(found, picks.objects, stage.batch.size()))
    Add(terms, name, term.sum().div(count));
}

}  // namespace

Terms QueryGroups(const LossInputs& in) {
  const double count = ObjectCount(in, in.options.loss.groups);
  Terms terms;
  for (const std::string& name : LayerNames(in)) ScoreGroups(in, Stage(in, name), count, terms);
  ScoreGroups(in, Stage(in, "encoder"), count, terms);
  return terms;
}

}  // namespace libreyolo::train::loss
