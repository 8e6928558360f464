#include "libreyolo/models/dfine/upstream.h"

#include "absl/strings/match.h"

namespace libreyolo::models::dfine {

namespace {

constexpr std::string_view kProjector = "encoder.feature_projector.",
                           kMaskHead = "decoder.mask_head.";

std::string_view FamilyOf(const StateDict& tensors, const Clues& clues) {
  const auto named = [&](std::string_view part) {
    return absl::StrContains(clues.file_name, part);
  };
  if (!clues.family.empty()) return clues.family;
  if (HasTensorsUnder(tensors, kMaskHead)) return "dfine";
  if (HasTensorsUnder(tensors, kProjector) || named("rtv4") || named("rtdetrv4")) return "rtdetrv4";
  return named("deim") ? "deim" : named("dfine") || named("d-fine") ? "dfine" : "";
}

std::optional<Recognized> Recognize(std::string_view family, const StateDict& tensors,
                                    const Clues& clues) {
  if (!HasTensorsUnder(tensors, "decoder.pre_bbox_head.") ||
      HasTensorsUnder(tensors, "encoder.DeFE.") ||
      HasTensorsUnder(tensors, "decoder.decoder.layers.0.swish_ffn.") ||
      !HasTensorsUnder(tensors, "backbone.stem.")) {
    return std::nullopt;
  }
  const std::string_view found = FamilyOf(tensors, clues);
  if (found.empty()) {
    return Recognized{.objection =
                          "D-FINE and DEIM have the same tensors, and its name says neither. "
                          "Rename it to begin with dfine_ or deim_."};
  }
  if (found != family) return std::nullopt;
  const int64_t width = SideOf(tensors, "encoder.lateral_convs.0.conv.weight");
  return Recognized{.size = width == 256
                                ? SizeBy(SideOf(tensors, "encoder.input_proj.0.conv.weight", 1),
                                         {{256, "s"}, {384, "m"}, {512, "l"}})
                                : SizeBy(width, {{128, "n"}, {384, "x"}}),
                    .classes = SideOf(tensors, "decoder.dec_score_head.0.bias"),
                    .task = HasTensorsUnder(tensors, kMaskHead) ? "segment" : "detect"};
}

}  // namespace

std::optional<Recognized> RecognizeDfine(const StateDict& tensors, const Clues& clues) {
  return Recognize("dfine", tensors, clues);
}

std::optional<Recognized> RecognizeDeim(const StateDict& tensors, const Clues& clues) {
  return Recognize("deim", tensors, clues);
}

std::optional<Recognized> RecognizeRtDetrV4(const StateDict& tensors, const Clues& clues) {
  return Recognize("rtdetrv4", tensors, clues);
}

}  // namespace libreyolo::models::dfine
