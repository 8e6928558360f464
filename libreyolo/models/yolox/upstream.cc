#include "libreyolo/models/yolox/upstream.h"

#include <utility>

namespace libreyolo::models {

std::optional<Recognized> RecognizeYolox(const StateDict& tensors) {
  constexpr std::pair<int64_t, const char*> kSizeByStem[] = {{16, "n"}, {24, "t"}, {32, "s"}, {48, "m"}, {64, "l"}, {80, "x"}};
  const int64_t stem = SideOf(tensors, "backbone.backbone.stem.conv.conv.weight");
  if (stem == 0 && !tensors.Find("head.stems.0.conv.weight")) return std::nullopt;
  Recognized facts = {.classes = SideOf(tensors, "head.cls_preds.0.weight")};
  for (const auto& [width, size] : kSizeByStem) {
    if (width == stem) facts.size = size;
  }
  return facts;
}

}  // namespace libreyolo::models
