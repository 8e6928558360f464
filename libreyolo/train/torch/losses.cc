#include "libreyolo/train/torch/losses.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>

#include <numbers>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "libreyolo/train/match/dense.h"

namespace libreyolo::train {
namespace {

using at::Tensor;

template <class T>
Tensor Uploaded(const std::vector<T>& values, const Tensor& like) {
  return at::from_blob(const_cast<T*>(values.data()), {std::ssize(values)},
                       c10::CppTypeToScalarType<T>::value)
      .to(like.device(), std::is_integral_v<T> ? at::kLong : like.scalar_type(), false,
          /*copy=*/true);
}

Tensor OnHost(const Tensor& x) { return x.detach().to(at::kCPU, at::kFloat).contiguous(); }

void Add(Terms& terms, const std::string& name, const Tensor& term) {
  terms[name] = terms.contains(name) ? terms[name].add(term) : term;
}

// Boxes are rows of two pairs: corners, or a centre and a size.
Tensor First(const Tensor& boxes) { return boxes.narrow(-1, 0, 2); }
Tensor Second(const Tensor& boxes) { return boxes.narrow(-1, 2, 2); }
Tensor Area(const Tensor& sides) { return sides.select(-1, 0).mul(sides.select(-1, 1)); }
Tensor Sides(const Tensor& corners) { return Second(corners).sub(First(corners)); }

Tensor Corners(const Tensor& centred) {
  const Tensor reach = Second(centred).clamp_min(0).div(2);
  return at::cat({First(centred).sub(reach), First(centred).add(reach)}, -1);
}

struct Overlap {
  Overlap(const Tensor& a, const Tensor& b, double tiny = 0)
      : hull(Second(a).maximum(Second(b)).sub(First(a).minimum(First(b)))) {
    const Tensor shared =
        Area(Second(a).minimum(Second(b)).sub(First(a).maximum(First(b))).clamp_min(0));
    both = Area(Sides(a)).add(Area(Sides(b))).sub(shared);
    iou = shared.div(both.add(tiny));
  }

  Tensor hull, both, iou;
};

Tensor OneMinus(const Tensor& x) { return x.neg().add(1); }

Tensor CrossEntropy(const Tensor& logits, const Tensor& targets, const Tensor& weights = {}) {
  return at::binary_cross_entropy_with_logits(logits, targets, weights, {}, at::Reduction::Sum);
}

// The cross-entropy for a target that lies `share` of the way from the bin `left` to the next.
Tensor BinCrossEntropy(const Tensor& bins, const Tensor& left, const Tensor& share) {
  const Tensor logs = bins.log_softmax(-1), index = left.to(at::kLong).unsqueeze(-1);
  return logs.gather(-1, index)
      .squeeze(-1)
      .lerp(logs.gather(-1, index.add(1)).squeeze(-1), share)
      .neg();
}

// The predictions of a batch that answer for an object, with what each should be.
struct Picks {
  void Add(int64_t row, int class_id, std::array<float, 4> box, float quality = 0) {
    rows.push_back(row);
    class_ids.push_back(class_id);
    boxes.insert(boxes.end(), box.begin(), box.end());
    qualities.push_back(quality);
  }

  double count() const { return static_cast<double>(rows.size()); }
  // `all` is [batch, predictions, width].
  Tensor Of(const Tensor& all) const {
    return all.flatten(0, 1).index_select(0, Uploaded(rows, all));
  }
  Tensor Boxes(const Tensor& like) const { return Uploaded(boxes, like).view({-1, 4}); }

  // Zeros like `all`, with `values` in the picked rows, at their classes unless there is one
  // column.
  Tensor Spread(const Tensor& values, const Tensor& all) const {
    const int64_t width = all.size(2);
    const Tensor places =
        Uploaded(rows, all).mul(width).add(Uploaded(class_ids, all), width > 1 ? 1 : 0);
    return all.new_zeros({all.numel()}).index_copy_(0, places, values).view(all.sizes());
  }

  std::vector<int64_t> rows, class_ids;
  std::vector<float> boxes, qualities;
};

// Three levels of a dense head as [batch, cells, channels].
struct DenseHead {
  DenseHead(const LossInputs& in, int first_level) : cells(CellsOf(in.step_input.batch.size())) {
    std::vector<Tensor> levels;
    for (int i = 0; i < 3; ++i)
      levels.push_back(in.outputs.at(absl::StrCat("level", first_level + i))
                           .permute({0, 2, 3, 1})
                           .flatten(1, 2));
    rows = at::cat(levels, 1);
    const Tensor table = at::from_blob(cells.data(), {1, std::ssize(cells), 3})
                             .to(rows.options())
                             .expand({rows.size(0), -1, -1});
    centres = First(table);
    strides = table.narrow(2, 2, 1);
  }

  Picks Match(decltype(MatchSimOta)* match, const Tensor& corners, const Tensor& scores,
              const Batch& batch) const {
    const Tensor boxes = OnHost(corners), shares = OnHost(scores);
    Picks picks;
    for (int64_t image = 0; image < boxes.size(0); ++image) {
      const Targets& objects = batch.objects[image];
      for (const auto [cell, object, quality] :
           match({cells, static_cast<const Box*>(boxes[image].data_ptr()),
                  shares[image].data_ptr<float>(), static_cast<int>(shares.size(2))},
                 objects)) {
        const auto& [box, class_id] = objects[object];
        picks.Add(image * std::ssize(cells) + cell, class_id, {box.x1, box.y1, box.x2, box.y2},
                  quality);
      }
    }
    return picks;
  }

  std::vector<Cell> cells;
  Tensor rows, centres, strides;
};

Terms SimOtaLoss(const LossInputs& in) {
  const DenseHead head(in, 0);
  const Tensor raw = head.rows.narrow(2, 0, 4), objectness = head.rows.narrow(2, 4, 1),
               logits = head.rows.slice(2, 5);
  const Tensor origins = head.centres.div(head.strides).sub(0.5);
  const auto decode = [](const Tensor& values, const Tensor& origin, const Tensor& stride) {
    return Corners(at::cat({First(values).add(origin), Second(values).exp()}, -1).mul(stride));
  };
  const Picks picks = head.Match(
      MatchSimOta, decode(raw.detach(), origins, head.strides),
      logits.detach().sigmoid().mul(objectness.detach().sigmoid()).sqrt(), in.step_input.batch);
  const double count = in.normalizer(picks.count());
  const Tensor found = picks.Of(raw), origin = picks.Of(origins), stride = picks.Of(head.strides),
               wanted = picks.Boxes(raw), quality = Uploaded(picks.qualities, raw);
  const Tensor iou = Overlap(decode(found, origin, stride), wanted, 1e-16).iou;
  const Tensor encoded = at::cat({First(wanted).add(Second(wanted)).div(2).div(stride).sub(origin),
                                  Sides(wanted).div(stride).add(1e-8).log()},
                                 1);
  return {
      {"iou", OneMinus(iou.square()).sum().mul(5 / count)},
      {"obj", CrossEntropy(objectness, picks.Spread(quality.new_ones(quality.sizes()), objectness))
                  .div(count)},
      {"cls", CrossEntropy(picks.Of(logits), picks.Of(picks.Spread(quality, logits))).div(count)},
      {"l1", found.sub(encoded).abs().sum().mul(in.step_input.late ? 1 / count : 0)}};
}

Tensor CompleteIou(const Tensor& a, const Tensor& b) {
  constexpr double kTiny = 1e-7;
  const Overlap overlap(a, b, kTiny);
  const Tensor apart = First(a).add(Second(a)).sub(First(b)).sub(Second(b)).square().sum(1).div(4);
  const auto angle = [&](const Tensor& box) {
    return Sides(box).select(1, 0).div(Sides(box).select(1, 1).add(kTiny)).atan();
  };
  const Tensor shape = angle(a).sub(angle(b)).mul(2 / std::numbers::pi).square();
  return overlap.iou.sub(apart.div(overlap.hull.square().sum(1).add(kTiny)))
      .sub(shape.mul(shape.div(shape.sub(overlap.iou).add(1).add(kTiny)).detach()));
}

void AddTaskAlignedLoss(const LossInputs& in, int first_level, double weight, Terms& terms) {
  constexpr int kBins = 16;
  const DenseHead head(in, first_level);
  const Tensor bins = head.rows.narrow(2, 0, 4 * kBins), logits = head.rows.slice(2, 4 * kBins);
  const Tensor centres = head.centres.div(head.strides);  // Lengths are in cells.
  const auto decode = [&](const Tensor& values, const Tensor& centre) {
    const Tensor reach =
        values.unflatten(-1, {4, kBins}).softmax(-1).matmul(at::arange(kBins, bins.options()));
    return at::cat({centre.sub(First(reach)), centre.add(Second(reach))}, -1);
  };
  const Picks picks = head.Match(MatchTaskAligned, decode(bins.detach(), centres).mul(head.strides),
                                 logits.detach().sigmoid(), in.step_input.batch);
  weight /= in.normalizer(std::accumulate(picks.qualities.begin(), picks.qualities.end(), 0.0));
  const Tensor found = picks.Of(bins), centre = picks.Of(centres),
               quality = Uploaded(picks.qualities, bins),
               wanted = picks.Boxes(bins).div(picks.Of(head.strides));
  const Tensor reach =
      at::cat({centre.sub(First(wanted)), Second(wanted).sub(centre)}, 1).clamp(0, kBins - 1.01);
  Add(terms, "box",
      OneMinus(CompleteIou(decode(found, centre), wanted)).dot(quality).mul(7.5 * weight));
  Add(terms, "dfl",
      BinCrossEntropy(found.unflatten(1, {4, kBins}), reach.floor(), reach.frac())
          .mean(1)
          .dot(quality)
          .mul(1.5 * weight));
  Add(terms, "cls", CrossEntropy(logits, picks.Spread(quality, logits)).mul(0.5 * weight));
}

// Every stage of the decoder is scored, on its own queries and on the noisy ones.
class QueryLoss {
 public:
  explicit QueryLoss(const LossInputs& in)
      : in_(in), batch_(in.step_input.batch), loss_(in.options.loss) {
    for (int i = 0; in.outputs.contains(absl::StrCat("bins.", i)); ++i)
      names_.push_back(absl::StrCat(i));
    last_layer_ = names_.back();
    names_.insert(names_.end(), {"first", "encoder"});
  }

  Terms Compute() {
    const size_t images = batch_.objects.size();
    std::vector<Picks> own;
    std::vector<QueryMatches> all(images);
    for (const std::string& name : names_) {
      const Stage stage = StageOf(name, false);
      const Tensor boxes = OnHost(stage.boxes), logits = OnHost(stage.logits);
      own.push_back(Pick(boxes.size(1), [&](int64_t image) {
        const QueryMatches matches =
            MatchQueries({{static_cast<const UnitBox*>(boxes[image].data_ptr()),
                           static_cast<size_t>(boxes.size(1))},
                          logits[image].data_ptr<float>(),
                          static_cast<int>(logits.size(2))},
                         batch_.objects[image], batch_.size(),
                         in_.step_input.epoch >= loss_.overlap_matching_epoch);
        all[image].insert(all[image].end(), matches.begin(), matches.end());
        return matches;
      }));
    }
    const int64_t queries = StageOf("encoder", false).boxes.size(1);
    const Picks agreed = Pick(queries, [&](int64_t image) { return Consensus(all[image]); });
    size_t labelled = 0;
    for (const Targets& objects : batch_.objects) labelled += objects.size();
    const double objects = in_.normalizer(static_cast<double>(labelled)),
                 boxes = loss_.distributions ? in_.normalizer(agreed.count()) : objects;
    const double matched = std::sqrt(agreed.count());
    matched_share_ =
        matched / (matched + std::sqrt(static_cast<double>(images * queries) - agreed.count()));
    for (size_t i = 0; i < names_.size(); ++i)
      Score(names_[i], false, own[i], objects, loss_.distributions ? agreed : own[i], boxes);

    const Denoising& denoising = *in_.step_input.denoising;
    const Picks noisy = Pick(denoising.count(), [&](int64_t image) {
      return denoising.MatchesOf(batch_.objects[image]);
    });
    const double copies = objects * denoising.groups;
    for (size_t i = 0; copies > 0 && i + 1 < names_.size(); ++i)
      Score(names_[i], true, noisy, copies, noisy, copies);
    return terms_;
  }

 private:
  struct Stage {
    Tensor logits, boxes, bins;  // Only layers have bins, as [batch, queries, 4 * bins].
  };

  Stage StageOf(const std::string& name, bool noisy) const {
    const int64_t split = name == "encoder" ? 0 : in_.step_input.denoising->count();
    const auto part = [&](const char* kind) {
      const auto found = in_.outputs.find(kind + name);
      return found == in_.outputs.end() ? Tensor()
             : noisy                    ? found->second.slice(1, 0, split)
                                        : found->second.slice(1, split);
    };
    return {part("logits."), part("boxes."), part("bins.")};
  }

  Picks Pick(int64_t queries, absl::FunctionRef<QueryMatches(int64_t)> matches_of) const {
    Picks picks;
    for (int64_t image = 0; image < std::ssize(batch_.objects); ++image) {
      for (const auto [query, object] : matches_of(image)) {
        const auto& [box, class_id] = batch_.objects[image][object];
        picks.Add(image * queries + query, class_id, UnitBoxOf(box, batch_.size()));
      }
    }
    return picks;
  }

  void Score(const std::string& name, bool noisy, const Picks& for_classes, double objects,
             const Picks& for_boxes, double boxes) {
    const Stage stage = StageOf(name, noisy);
    AddClassTerm(stage, for_classes, objects);
    const Tensor found = for_boxes.Of(stage.boxes), wanted = for_boxes.Boxes(found);
    const Overlap overlap(Corners(found), Corners(wanted));
    const Tensor hull = Area(overlap.hull);
    Add(terms_, "bbox", found.sub(wanted).abs().sum().mul(5 / boxes));
    Add(terms_, "giou",
        OneMinus(overlap.iou.sub(hull.sub(overlap.both).div(hull))).sum().mul(2 / boxes));
    if (!loss_.distributions || !stage.bins.defined()) return;
    const Tensor iou = overlap.iou.detach(),
                 start = for_boxes.Of(StageOf("first", noisy).boxes.detach());
    Add(terms_, "fgl",
        SideLoss(for_boxes.Of(stage.bins), start, Corners(wanted))
            .sum(1)
            .dot(iou)
            .mul(0.15 / boxes));
    if (name != last_layer_)
      Add(terms_, "ddf", Distillation(stage, StageOf(last_layer_, noisy), for_boxes, iou).mul(1.5));
  }

  // A query's score should be its overlap. Those that find nothing count as much as they claim.
  void AddClassTerm(const Stage& stage, const Picks& picks, double objects) {
    const Tensor iou =
        Overlap(Corners(picks.Of(stage.boxes.detach())), Corners(picks.Boxes(stage.boxes))).iou;
    const Tensor quality = picks.Spread(iou, stage.logits),
                 picked = picks.Spread(iou.new_ones(iou.sizes()), stage.logits),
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
    const Tensor others = teacher.logits.detach().amax(2, true).sigmoid().mul(
        OneMinus(picks.Spread(iou.new_ones(iou.sizes()), divergence)));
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

Terms ComputeLoss(const LossInputs& inputs) {
  if (inputs.options.loss.kind == Loss::Kind::kSimOta) return SimOtaLoss(inputs);
  if (inputs.options.loss.kind == Loss::Kind::kQueries) return QueryLoss(inputs).Compute();
  Terms terms;
  AddTaskAlignedLoss(inputs, 0, 1, terms);
  if (inputs.outputs.contains("level3"))
    AddTaskAlignedLoss(inputs, 3, inputs.options.settings.aux_weight, terms);
  return terms;
}

}  // namespace libreyolo::train
