#include "libreyolo/models/yolox/upstream.h"

namespace libreyolo::models::yolox {

std::optional<Recognized> RecognizeYolox(const StateDict& tensors, const Clues&) {
  const int64_t stem = SideOf(tensors, "backbone.backbone.stem.conv.conv.weight");
  if (stem == 0 && !tensors.Find("head.stems.0.conv.weight")) return std::nullopt;
  return Recognized{
      SizeBy(stem, {{16, "n"}, {24, "t"}, {32, "s"}, {48, "m"}, {64, "l"}, {80, "x"}}),
      SideOf(tensors, "head.cls_preds.0.weight")};
}

}  // namespace libreyolo::models::yolox
