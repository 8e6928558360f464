// The outputs of a head that predicts at each cell of a few feature maps.
#ifndef LIBREYOLO_TRAIN_TORCH_DENSE_HEAD_H_
#define LIBREYOLO_TRAIN_TORCH_DENSE_HEAD_H_

#include <ATen/ops/arange.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/train/match/dense.h"
#include "libreyolo/train/torch/terms.h"

namespace libreyolo::train::loss {

struct DenseHead {
  DenseHead(const LossInputs& in, int first_level) : batch(in.step_input.batch) {
    std::vector<Tensor> levels;
    for (int i = 0; i < in.options.loss.levels; ++i) {
      const Tensor& level = in.outputs.at(absl::StrCat("level", first_level + i));
      AppendCells(batch.size(), batch.size().height / static_cast<int>(level.size(2)), cells);
      levels.push_back(level.permute({0, 2, 3, 1}).flatten(1, 2));
    }
    rows = at::cat(levels, 1);
    // It is copied, because the backward pass may read it after this object has gone.
    const Tensor table = at::from_blob(cells.data(), {1, std::ssize(cells), 3})
                             .to(rows.options(), /*non_blocking=*/false, /*copy=*/true)
                             .expand({rows.size(0), -1, -1});
    centres = First(table);
    strides = table.narrow(2, 2, 1);
  }

  Picks Pick(absl::FunctionRef<std::vector<CellMatch>(int64_t image)> matches_of) const {
    Picks picks;
    for (int64_t image = 0; image < rows.size(0); ++image) {
      for (const auto [cell, object, quality] : matches_of(image)) {
        const Target& one = batch.objects[image][object];
        picks.Add(image * std::ssize(cells) + cell, one, one.class_id,
                  {one.box.x1, one.box.y1, one.box.x2, one.box.y2}, quality);
      }
    }
    return picks;
  }

  Picks Match(
      absl::FunctionRef<std::vector<CellMatch>(const DensePredictions&, const Targets&)> match,
      const Tensor& corners, const Tensor& scores) const {
    const Tensor boxes = OnHost(corners), shares = OnHost(scores);
    return Pick([&](int64_t image) {
      return match({cells, static_cast<const Box*>(boxes[image].data_ptr()),
                    shares[image].data_ptr<float>(), static_cast<int>(shares.size(2))},
                   batch.objects[image]);
    });
  }

  const Batch& batch;
  std::vector<Cell> cells;
  Tensor rows, centres, strides;  // Each is [batch, cells, channels].
};

// The mean of each of the `count` distributions along the last axis, in bins.
inline Tensor Expected(const Tensor& bins, int64_t count) {
  const int64_t each = bins.size(-1) / count;
  return bins.unflatten(-1, {count, each}).softmax(-1).matmul(at::arange(each, bins.options()));
}

// The corners of the boxes whose four sides are those distributions away from `centres`.
inline Tensor BoxesOfBins(const Tensor& bins, const Tensor& centres) {
  const Tensor reach = Expected(bins, 4);
  return at::cat({centres.sub(First(reach)), centres.add(Second(reach))}, -1);
}

inline Tensor ReachOf(const Tensor& corners, const Tensor& centres) {
  return at::cat({centres.sub(First(corners)), Second(corners).sub(centres)}, 1);
}

// For each row, how badly its distributions give the `wanted` lengths.
inline Tensor DistributionLoss(const Tensor& bins, const Tensor& wanted) {
  const int64_t each = bins.size(1) / wanted.size(1);
  const Tensor reach = wanted.clamp(0, static_cast<double>(each) - 1.01);
  return BinCrossEntropy(bins.unflatten(1, {wanted.size(1), each}), reach.floor(), reach.frac())
      .mean(1);
}

}  // namespace libreyolo::train::loss

#endif  // LIBREYOLO_TRAIN_TORCH_DENSE_HEAD_H_
