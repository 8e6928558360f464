// The losses of YOLOX and YOLO9.
#include <numeric>

#include "libreyolo/train/torch/dense_head.h"

namespace libreyolo::train::loss {
namespace {

void AddTaskAlignedLoss(const LossInputs& in, int first_level, size_t most_cells, double weight,
                        Terms& terms) {
  constexpr int kBoxChannels = 4 * 16;
  const DenseHead head(in, first_level);
  const Tensor bins = head.rows.narrow(2, 0, kBoxChannels),
               logits = head.rows.slice(2, kBoxChannels);
  const Tensor centres = head.centres.div(head.strides);  // Lengths are in cells.
  const Picks picks = head.Match(
      [&](const DensePredictions& predictions, const Targets& objects) {
        return MatchTaskAligned(predictions, objects, most_cells);
      },
      BoxesOfBins(bins.detach(), centres).mul(head.strides), logits.detach().sigmoid());
  weight /= in.normalizer(std::accumulate(picks.qualities.begin(), picks.qualities.end(), 0.0));

  const Tensor found = picks.Of(bins), centre = picks.Of(centres),
               quality = Uploaded(picks.qualities, bins),
               wanted = picks.Boxes(bins).div(picks.Of(head.strides));
  Add(terms, "box",
      OneMinus(CompleteIou(BoxesOfBins(found, centre), wanted, 1e-7))
          .dot(quality)
          .mul(7.5 * weight));
  Add(terms, "dfl",
      DistributionLoss(found, ReachOf(wanted, centre)).dot(quality).mul(1.5 * weight));
  Add(terms, "cls", CrossEntropy(logits, picks.Spread(quality, logits)).mul(0.5 * weight));
}

}  // namespace

Terms SimOta(const LossInputs& in) {
  const DenseHead head(in, 0);
  const Tensor raw = head.rows.narrow(2, 0, 4), objectness = head.rows.narrow(2, 4, 1),
               logits = head.rows.slice(2, 5);
  const Tensor origins = head.centres.div(head.strides).sub(0.5);
  const auto decode = [](const Tensor& values, const Tensor& origin, const Tensor& stride) {
    return CornerRows(at::cat({First(values).add(origin), Second(values).exp()}, -1).mul(stride));
  };
  const Picks picks =
      head.Match(MatchSimOta, decode(raw.detach(), origins, head.strides),
                 logits.detach().sigmoid().mul(objectness.detach().sigmoid()).sqrt());
  const double count = in.normalizer(picks.count());
  const Tensor found = picks.Of(raw), origin = picks.Of(origins), stride = picks.Of(head.strides),
               wanted = picks.Boxes(raw), quality = Uploaded(picks.qualities, raw);
  const Tensor iou = Overlap(decode(found, origin, stride), wanted, 1e-16).iou;
  const Tensor encoded = at::cat({First(wanted).add(Second(wanted)).div(2).div(stride).sub(origin),
                                  Sides(wanted).div(stride).add(1e-8).log()},
                                 1);
  return {
      {"iou", OneMinus(iou.square()).sum().mul(5 / count)},
      {"obj", CrossEntropy(objectness, picks.Marks(objectness)).div(count)},
      {"cls", CrossEntropy(picks.Of(logits), picks.Of(picks.Spread(quality, logits))).div(count)},
      {"l1", found.sub(encoded).abs().sum().mul(in.step_input.late ? 1 / count : 0)}};
}

Terms TaskAligned(const LossInputs& in) {
  const Loss& loss = in.options.loss;
  Terms terms;
  AddTaskAlignedLoss(in, 0, 10, 1, terms);
  if (in.outputs.contains(absl::StrCat("level", loss.levels)))
    AddTaskAlignedLoss(in, loss.levels, loss.one_to_one ? 1 : 10,
                       loss.one_to_one ? 1 : in.options.settings.aux_weight, terms);
  return terms;
}

}  // namespace libreyolo::train::loss
