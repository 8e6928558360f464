#include "libreyolo/models/rtdetr/upstream.h"

#include "re2/re2.h"

namespace libreyolo::models::rtdetr {

namespace {

std::string SizeOf(const StateDict& tensors) {
  const bool wide = SideOf(tensors, "encoder.lateral_convs.0.conv.weight") == 384;
  if (HasTensorsUnder(tensors, "backbone.stages.")) return wide ? "x" : "l";
  if (wide) return "r101";
  if (!HasTensorsUnder(tensors, "backbone.res_layers.0.blocks.0.branch2c.")) {
    return HasTensorsUnder(tensors, "backbone.res_layers.0.blocks.2.") ? "r34" : "r18";
  }
  return SideOf(tensors, "encoder.fpn_blocks.0.conv1.conv.weight") == 128 ? "r50m" : "r50";
}

std::optional<Recognized> Recognize(bool v2, const StateDict& tensors, const Clues& clues) {
  if (!tensors.Find("decoder.decoder.layers.0.cross_attn.value_proj.weight") ||
      !HasTensorsUnder(tensors, "encoder.fpn_blocks.0.conv1."))
    return std::nullopt;
  // The second version's HGNet sizes run as the first's.
  const bool rotated = SideOf(tensors, "decoder.enc_bbox_head.layers.2.bias") == 5;
  const bool looks_v2 =
      rotated || (tensors.Find("decoder.decoder.layers.0.cross_attn.num_points_scale") &&
                  HasTensorsUnder(tensors, "backbone.res_layers."));
  if (clues.family.empty() && looks_v2 != v2) return std::nullopt;

  const RE2 first(v2 ? R"(^(encoder\.input_proj\.\d+)\.conv\.)"
                     : R"(^(encoder\.input_proj\.\d+|decoder\.enc_output)\.(?:conv|proj)\.)");
  const RE2 second(v2 ? R"(^(encoder\.input_proj\.\d+)\.norm\.)"
                      : R"(^(encoder\.input_proj\.\d+|decoder\.enc_output)\.norm\.)");
  StateDict ours;
  bool changed = false;
  for (auto [name, tensor] : tensors) {
    changed |= RE2::Replace(&name, first, R"(\1.0.)") || RE2::Replace(&name, second, R"(\1.1.)");
    const bool derived = name.ends_with(".num_points_scale") || name == "decoder.anchors" ||
                         name == "decoder.valid_mask";
    if (v2 || !derived) ours.Set(name, tensor);
  }
  Recognized facts = {SizeOf(ours), SideOf(ours, "decoder.dec_score_head.0.bias")};
  if (rotated) {
    const bool medium = SideOf(ours, "backbone.stem.stem1.conv.weight") == 24;
    facts.size = SizeBy(SideOf(ours, "encoder.lateral_convs.0.conv.weight"),
                        {{128, "n"}, {224, "s"}, {256, medium ? "m" : "l"}, {384, "x"}});
    facts.task = "obb";
  }
  if (changed) facts.renamed = std::move(ours);
  return facts;
}

}  // namespace

std::optional<Recognized> RecognizeRtDetr(const StateDict& tensors, const Clues& clues) {
  return Recognize(false, tensors, clues);
}

std::optional<Recognized> RecognizeRtDetrV2(const StateDict& tensors, const Clues& clues) {
  return Recognize(true, tensors, clues);
}

}  // namespace libreyolo::models::rtdetr
