// The loss of RT-DETR, D-FINE and DEIM.
#include <cmath>

#include "libreyolo/train/torch/mask_terms.h"
#include "libreyolo/train/torch/stage.h"

namespace libreyolo::train::loss {
namespace {

// Every stage of the decoder is scored, on its own queries and on the noisy ones.
class QueryLoss {
 public:
  explicit QueryLoss(const LossInputs& in)
      : in_(in),
        batch_(in.step_input.batch),
        loss_(in.options.loss),
        names_(LayerNames(in)),
        last_layer_(names_.back()) {
    if (in.outputs.contains("logits.first")) names_.emplace_back("first");
    names_.emplace_back("encoder");
  }

  Terms Compute() {
    const size_t images = batch_.objects.size();
    const MatchCost cost = in_.step_input.epoch >= loss_.overlap_matching_epoch
                               ? MatchCost::kOverlap
                               : MatchCost::kFocal;
    std::vector<Picks> own;
    std::vector<QueryMatches> all(images);
    for (const std::string& name : names_) {
      const Stage stage = StageOf(name, false);
      const std::vector<QueryMatches> matches = stage.Match(cost, [&](int64_t image) {
        return stage.mask_map.defined() ? BoxedMaskCosts(stage, image) : Tensor();
      });
      for (size_t i = 0; i < images; ++i)
        all[i].insert(all[i].end(), matches[i].begin(), matches[i].end());
      own.push_back(stage.Pick(matches));
    }
    for (QueryMatches& matches : all) matches = Consensus(matches);
    const Stage encoder = StageOf("encoder", false);
    const Picks agreed = encoder.Pick(all);
    const double objects = ObjectCount(in_),
                 boxes = loss_.distributions ? in_.normalizer(agreed.count()) : objects;
    const double matched = std::sqrt(agreed.count());
    matched_share_ =
        matched /
        (matched + std::sqrt(static_cast<double>(images * encoder.boxes.size(1)) - agreed.count()));
    for (size_t i = 0; i < names_.size(); ++i)
      Score(names_[i], false, own[i], objects, loss_.distributions ? agreed : own[i], boxes);

    const Denoising& denoising = *in_.step_input.denoising;
    for (size_t i = 0; i < images; ++i) all[i] = denoising.MatchesOf(batch_.objects[i]);
    const Picks noisy = StageOf(last_layer_, true).Pick(all);
    const double copies = objects * denoising.groups;
    for (size_t i = 0; copies > 0 && i + 1 < names_.size(); ++i)
      Score(names_[i], true, noisy, copies, noisy, copies);
    return terms_;
  }

 private:
  Stage StageOf(const std::string& name, bool noisy) const {
    const int64_t split = name == "encoder" ? 0 : in_.step_input.denoising->count();
    return noisy ? Stage(in_, name, 0, split) : Stage(in_, name, split);
  }

  void Score(const std::string& name, bool noisy, const Picks& for_classes, double objects,
             const Picks& for_boxes, double boxes) {
    const Stage stage = StageOf(name, noisy);
    AddClassTerm(stage, for_classes, objects);
    if (stage.mask_map.defined()) AddBoxedMaskTerms(stage, for_classes, terms_);
    const Tensor iou = stage.AddBoxTerms(for_boxes, boxes, terms_);
    if (!loss_.distributions || !stage.bins.defined()) return;

    const Tensor start = for_boxes.Of(StageOf("first", noisy).boxes.detach());
    Add(terms_, "fgl",
        SideLoss(for_boxes.Of(stage.bins), start, CornerRows(for_boxes.Boxes(start)))
            .sum(1)
            .dot(iou)
            .mul(0.15 / boxes));
    if (name != last_layer_)
      Add(terms_, "ddf", Distillation(stage, StageOf(last_layer_, noisy), for_boxes, iou).mul(1.5));
  }

  // A query's score should be its overlap. Those that find nothing count as much as they claim.
  void AddClassTerm(const Stage& stage, const Picks& picks, double objects) {
    const Tensor iou = stage.OverlapsOf(picks);
    const Tensor quality = picks.Spread(iou, stage.logits), picked = picks.Marks(stage.logits),
                 score = stage.logits.detach().sigmoid();
    const Tensor sum =
        loss_.varifocal ? CrossEntropy(stage.logits, quality,
                                       score.square().mul(0.75).mul(OneMinus(picked)).add(quality))
                        : CrossEntropy(stage.logits, quality.pow(1.5),
                                       score.pow(1.5).mul(OneMinus(picked)).add(picked));
    Add(terms_, loss_.varifocal ? "vfl" : "mal", sum.div(objects));
  }

  // For each side, how badly the bins give the way from the box `start` to the `wanted` corners.
  Tensor SideLoss(const Tensor& bins, const Tensor& start, const Tensor& wanted) const {
    const Tensor distances = in_.outputs.at("distances").flatten();
    const int64_t count = distances.size(0);
    const Tensor reach =
        at::cat({First(start).sub(First(wanted)), Second(wanted).sub(First(start))}, 1)
            .div(Second(start).repeat({1, 2}).add(1e-16))
            .sub(0.5);
    const Tensor left = distances.le(reach.unsqueeze(2)).sum(2).sub(1).clamp(0, count - 2);
    const Tensor low = distances.take(left), high = distances.take(left.add(1));
    return BinCrossEntropy(bins.unflatten(1, {4, count}), left,
                           reach.sub(low).div(high.sub(low)).clamp(0, 1));
  }

  // Earlier layers learn the last one's distributions, matched and other queries in balance.
  Tensor Distillation(const Stage& pupil, const Stage& teacher, const Picks& picks,
                      const Tensor& iou) const {
    constexpr double kTemperature = 5;
    const auto logs = [&](const Tensor& bins) {
      return bins.unflatten(2, {4, bins.size(2) / 4}).div(kTemperature).log_softmax(3);
    };
    const Tensor taught = logs(teacher.bins.detach());
    const Tensor divergence = taught.exp().mul(taught.sub(logs(pupil.bins))).sum(3).mean(2, true);
    const Tensor others =
        teacher.logits.detach().amax(2, true).sigmoid().mul(OneMinus(picks.Marks(divergence)));
    const double rest = static_cast<double>(divergence.numel()) - picks.count();
    const Tensor weights = picks.Spread(iou, divergence)
                               .mul(matched_share_ / std::max(picks.count(), 1.0))
                               .add(others, (1 - matched_share_) / std::max(rest, 1.0));
    return divergence.mul(weights).sum().mul(kTemperature * kTemperature);
  }

  const LossInputs& in_;
  const Batch& batch_;
  const Loss& loss_;
  std::vector<std::string> names_;
  std::string last_layer_;
  double matched_share_ = 0;
  Terms terms_;
};

}  // namespace

Terms Queries(const LossInputs& in) { return QueryLoss(in).Compute(); }

}  // namespace libreyolo::train::loss
