#include "libreyolo/models/rfdetr/upstream.h"

#include <cmath>
#include "absl/strings/match.h"

namespace libreyolo::models::rfdetr {

namespace {

// 91 outputs are COCO's category ids, unless the file speaks of other classes.
bool IsCoco(const PyDict& keys) {
  const PyValue& settings = keys["args"];
  for (const PyValue* labels : {&keys["names"], &settings["class_names"]}) {
    if (const auto* list = labels->As<PySequence>(); list && !list->items.empty())
      return list->items.size() == 80;
    if (const auto* map = labels->As<PyDict>(); map && !map->empty()) return map->size() == 80;
  }
  bool has_hint = false;
  for (const PyValue* count : {&keys["nc"], &settings["num_classes"]}) {
    if (count->Str() == "80") return true;
    has_hint |= !count->is_none();
  }
  for (const char* field : {"dataset", "dataset_file", "dataset_name"}) {
    if (absl::StrContainsIgnoreCase(settings[field].Str() + keys[field].Str(), "coco")) return true;
    has_hint |= !settings[field].is_none() || !keys[field].is_none();
  }
  return !has_hint;
}

}  // namespace

std::optional<Recognized> RecognizeRfDetr(const StateDict& tensors, const Clues& clues) {
  if (!tensors.Find(kPositionTable) || !tensors.Find("class_embed.bias")) return std::nullopt;
  if (const int64_t keypoints = SideOf(tensors, "transformer.decoder.keypoint_pos_embed");
      keypoints > 0) {
    const int64_t columns = SideOf(tensors, "_kp_active_mask"),
                  most = SideOf(tensors, "_kp_active_mask", 1);
    return Recognized{
        .size = "x",
        .classes = std::max<int64_t>(columns - 1, 1),
        .extras = {{"num_keypoints", most > 0 ? most : keypoints}, {"keypoint_dim", 3}},
        .keeps_precision = true,
        .task = "pose"};
  }
  const bool masks = HasTensorsUnder(tensors, "segmentation_head.");
  const auto size_at = [&](int64_t side) {
    return masks ? SizeBy(side,
                          {{312, "n"}, {384, "s"}, {432, "m"}, {504, "l"}, {624, "x"}, {768, "xx"}})
                 : SizeBy(side, {{384, "n"}, {512, "s"}, {576, "m"}, {704, "l"}});
  };
  const auto* resolution = clues.keys["args"]["resolution"].As<int64_t>();
  std::string size = size_at(resolution ? *resolution : 0);
  if (size.empty())
    size = size_at(static_cast<int64_t>(std::sqrt(SideOf(tensors, kPositionTable, 1))) *
                   (masks ? 12 : 16));
  const int64_t columns = SideOf(tensors, "class_embed.bias");
  return Recognized{.size = size,
                    .classes = columns == 91 && IsCoco(clues.keys) ? 80 : columns - 1,
                    .keeps_precision = true,
                    .task = masks                                      ? "segment"
                            : HasTensorsUnder(tensors, "angle_embed.") ? "obb"
                                                                       : "detect"};
}

}  // namespace libreyolo::models::rfdetr
