#include "libreyolo/train/torch/losses.h"

namespace libreyolo::train {

Terms ComputeLoss(const LossInputs& inputs) {
  using enum Loss::Kind;
  switch (inputs.options.loss.kind) {
    case kSimOta:
      return loss::SimOta(inputs);
    case kTaskAligned:
      return loss::TaskAligned(inputs);
    case kAlignedFocal:
      return loss::AlignedFocal(inputs);
    case kQueries:
      return loss::Queries(inputs);
    case kQueryGroups:
      return loss::QueryGroups(inputs);
    case kSoftmaxQueries:
      return loss::SoftmaxQueries(inputs);
    case kImageClasses:
      return loss::ImageClasses(inputs);
    case kPixelClasses:
      return loss::PixelClasses(inputs);
  }
  return {};
}

}  // namespace libreyolo::train
