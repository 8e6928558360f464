// The two ways in which queries' masks are compared with objects' masks.
#ifndef LIBREYOLO_TRAIN_TORCH_MASK_TERMS_H_
#define LIBREYOLO_TRAIN_TORCH_MASK_TERMS_H_

#include "libreyolo/train/torch/stage.h"

namespace libreyolo::train::loss {

// D-FINE's compares whole maps, and scores only the inside of each box. The costs are as for
// Stage::Match. It adds "mask_bce" and "mask_dice".
Tensor BoxedMaskCosts(const Stage& stage, int64_t image);
void AddBoxedMaskTerms(const Stage& stage, const Picks& picks, Terms& terms);

// RF-DETR's compares at random points, most of them where the model is least sure. `points` are
// [count, 2], from 0 to 1. It adds "mask_ce" and "mask_dice".
Tensor DrawMaskPoints(const LossInputs& in, const Stage& stage);
Tensor SampledMaskCosts(const LossInputs& in, const Stage& stage, int64_t image,
                        const Tensor& points);
void AddSampledMaskTerms(const LossInputs& in, const Stage& stage, const Picks& picks, double count,
                         Terms& terms);

}  // namespace libreyolo::train::loss

#endif  // LIBREYOLO_TRAIN_TORCH_MASK_TERMS_H_
