#include "libreyolo/train/torch/mask_terms.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/softplus.h>

#include <algorithm>

#include "libreyolo/backends/torch/interpreter.h"

namespace libreyolo::train::loss {
namespace {

constexpr int kMaskStride = 4;
constexpr double kSampledWeight = 5;

// The masks at the maps' stride, as [objects, pixels]. Bilinear resizing by that factor averages
// the four pixels in the middle of each cell.
Tensor CoarseMasks(const std::vector<const Target*>& objects, const Tensor& map) {
  std::vector<float> shares;
  for (const Target* one : objects) {
    const Patch& mask = one->mask;
    for (int y = 1; y < kMaskStride * map.size(2); y += kMaskStride) {
      for (int x = 1; x < kMaskStride * map.size(3); x += kMaskStride)
        shares.push_back(static_cast<float>(mask.At(x, y) + mask.At(x + 1, y) + mask.At(x, y + 1) +
                                            mask.At(x + 1, y + 1)) /
                         4);
    }
  }
  return Uploaded(shares, map).view({std::ssize(objects), map.size(2) * map.size(3)});
}

// `shared`, `found` and `wanted` are the areas of both masks together and of each.
Tensor Dice(const Tensor& shared, const Tensor& found, const Tensor& wanted, double smoothing) {
  return OneMinus(shared.mul(2).add(smoothing).div(found.add(wanted).add(smoothing)));
}

// For each row of `chances` with each of `masks`.
Tensor DiceCosts(const Tensor& chances, const Tensor& masks, double smoothing) {
  return Dice(chances.matmul(masks.t()), chances.sum(1, true), masks.sum(1), smoothing);
}

Tensor DiceLosses(const Tensor& chances, const Tensor& masks, double smoothing) {
  return Dice(chances.mul(masks).sum(1), chances.sum(1), masks.sum(1), smoothing);
}

Tensor Drawn(const LossInputs& in, Shape shape, const Tensor& like) {
  return aten::ToAten(in.step_input.draw(std::move(shape))).to(like.options());
}

// `maps` are [count, channels, height, width], and `points` [count, points, 2].
Tensor Sampled(const Tensor& maps, const Tensor& points) {
  return at::grid_sampler(maps, points.mul(2).sub(1).unsqueeze(2), /*interpolation_mode=*/0,
                          /*padding_mode=*/1, /*align_corners=*/false)
      .squeeze(3);
}

// Each object's mask at its own points.
Tensor MasksAt(const std::vector<const Target*>& objects, const Tensor& points, ImageSize size) {
  const Tensor on_host = OnHost(points);
  const float* point = on_host.data_ptr<float>();
  std::vector<float> values;
  for (const Target* one : objects) {
    for (int64_t i = 0; i < points.size(1); ++i, point += 2)
      values.push_back(one->mask.At(static_cast<int>(double{point[0]} * size.width),
                                    static_cast<int>(double{point[1]} * size.height)));
  }
  return Uploaded(values, points).view({points.size(0), points.size(1)});
}

int64_t PointCount(const Stage& stage) {
  return stage.mask_map.size(2) * stage.mask_map.size(3) / 16;
}

}  // namespace

Tensor BoxedMaskCosts(const Stage& stage, int64_t image) {
  const Tensor masks = CoarseMasks(PointersTo(stage.batch.objects[image]), stage.mask_map);
  const Tensor chances =
                   stage.mask_queries[image].matmul(stage.mask_map[image].flatten(1)).sigmoid(),
               rest = OneMinus(chances);
  const Tensor inside = rest.square().mul(chances.add(1e-8).log()).mul(-0.25),
               outside = chances.square().mul(rest.add(1e-8).log()).mul(-0.75);
  const Tensor focal = inside.sub(outside).matmul(masks.t()).add(outside.sum(1, true));
  return DiceCosts(chances, masks, 1e-6).add(focal.div(masks.size(1)));
}

void AddBoxedMaskTerms(const Stage& stage, const Picks& picks, Terms& terms) {
  const Tensor logits = stage.MasksOf(picks).flatten(1),
               masks = CoarseMasks(picks.objects, stage.mask_map);
  const Tensor corners = CornerRows(picks.Boxes(logits));
  // The box's length along one axis, and which lines of the map are inside it.
  const auto span_of = [&](int axis) {
    const int64_t count = stage.mask_map.size(3 - axis);
    const Tensor lines = at::arange(count, logits.options()),
                 low = corners.narrow(1, axis, 1).mul(count).clamp(0, count - 1),
                 high = corners.narrow(1, axis + 2, 1).mul(count).clamp(1, count);
    return std::pair(high.sub(low).squeeze(1), lines.ge(low).logical_and(lines.lt(high)));
  };
  const auto [width, columns] = span_of(0);
  const auto [height, rows] = span_of(1);
  const Tensor inside = rows.unsqueeze(2).logical_and(columns.unsqueeze(1)).flatten(1);
  const double count = std::max(picks.count(), 1.0);
  Add(terms, "mask_bce",
      CrossEntropies(logits, masks)
          .mul(inside)
          .sum(1)
          .div(width.mul(height).clamp_min(1))
          .sum()
          .div(count));
  Add(terms, "mask_dice",
      DiceLosses(logits.sigmoid().mul(inside), masks.mul(inside), 1e-6).sum().div(count));
}

Tensor DrawMaskPoints(const LossInputs& in, const Stage& stage) {
  return Drawn(in, {PointCount(stage), 2}, stage.logits);
}

Tensor SampledMaskCosts(const LossInputs& in, const Stage& stage, int64_t image,
                        const Tensor& points) {
  const Targets& objects = stage.batch.objects[image];
  const Tensor features = Sampled(stage.mask_map.narrow(0, image, 1), points.unsqueeze(0))[0];
  const Tensor logits = stage.mask_queries[image].matmul(features).add(in.outputs.at("mask_bias"));
  const Tensor masks = MasksAt(PointersTo(objects), points.expand({std::ssize(objects), -1, -1}),
                               stage.batch.size());
  const Tensor entropy =
      at::softplus(logits).sum(1, true).sub(logits.matmul(masks.t())).div(points.size(0));
  return entropy.add(DiceCosts(logits.sigmoid(), masks, 1)).mul(kSampledWeight);
}

void AddSampledMaskTerms(const LossInputs& in, const Stage& stage, const Picks& picks, double count,
                         Terms& terms) {
  const Tensor maps = stage.MasksOf(picks).add(in.outputs.at("mask_bias")).unsqueeze(1);
  const int64_t all = std::max(PointCount(stage), maps.size(2)), unsure = all * 3 / 4;
  Tensor points;
  {
    const at::NoGradGuard no_gradients;
    const Tensor tried = Drawn(in, {maps.size(0), 3 * all, 2}, maps);
    const Tensor nearest_zero =
        std::get<1>(Sampled(maps, tried).squeeze(1).abs().topk(unsure, 1, /*largest=*/false));
    points = at::cat({tried.gather(1, nearest_zero.unsqueeze(2).expand({-1, -1, 2})),
                      Drawn(in, {maps.size(0), all - unsure, 2}, maps)},
                     1);
  }
  const Tensor logits = Sampled(maps, points).squeeze(1),
               masks = MasksAt(picks.objects, points, stage.batch.size());
  Add(terms, "mask_ce", CrossEntropies(logits, masks).mean(1).sum().mul(kSampledWeight / count));
  Add(terms, "mask_dice", DiceLosses(logits.sigmoid(), masks, 1).sum().mul(kSampledWeight / count));
}

}  // namespace libreyolo::train::loss
