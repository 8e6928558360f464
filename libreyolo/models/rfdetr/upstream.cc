#include "libreyolo/models/rfdetr/upstream.h"

#include "absl/strings/match.h"

namespace libreyolo::models {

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
  if (HasTensorsUnder(tensors, "segmentation_head.")) {
    return Recognized{.objection =
                          "it is an RF-DETR for segmentation, which this version cannot run. Use a "
                          "detection checkpoint."};
  }
  const auto* resolution = clues.keys["args"]["resolution"].As<int64_t>();
  std::string size =
      SizeBy(resolution ? *resolution : 0, {{384, "n"}, {512, "s"}, {576, "m"}, {704, "l"}});
  if (size.empty())
    size = SizeBy(SideOf(tensors, kPositionTable, 1) - 1,
                  {{24 * 24, "n"}, {32 * 32, "s"}, {36 * 36, "m"}, {44 * 44, "l"}});
  const int64_t columns = SideOf(tensors, "class_embed.bias");
  return Recognized{.size = size,
                    .classes = columns == 91 && IsCoco(clues.keys) ? 80 : columns - 1,
                    .keeps_precision = true};
}

}  // namespace libreyolo::models
