#include "libreyolo/models/yolo9/upstream.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace libreyolo::models::yolo9 {
namespace {

using Layer = std::pair<std::string_view, std::string_view>;

// The numbers that are missing are layers without weights.
constexpr Layer kLayers[] = {
    {"0", "backbone.conv0"}, {"1", "backbone.conv1"},
    {"2", "backbone.elan1"}, {"3", "backbone.down2"},
    {"4", "backbone.elan2"}, {"5", "backbone.down3"},
    {"6", "backbone.elan3"}, {"7", "backbone.down4"},
    {"8", "backbone.elan4"}, {"9", "backbone.spp"},
    {"12", "neck.elan_up1"}, {"15", "neck.elan_up2"},
    {"16", "neck.down1"},    {"18", "neck.elan_down1"},
    {"19", "neck.down2"},    {"21", "neck.elan_down2"},
    {"22", "head"},
};

// The branch that only training uses. The sizes m and c have another, which is left out.
constexpr Layer kAuxiliaryLayers[] = {
    {"23", "aux.spp"}, {"26", "aux.elan_a4"}, {"29", "aux.elan_a3"}, {"30", "aux_head"}};

StateDict Rename(const StateDict& numbered) {
  // Each numbered "conv" becomes "cv", except the two branches inside a bottleneck's first.
  const std::pair<RE2, const char*> rules[] = {
      {R"(^conv\.(conv|bn)\.)", R"(cv.\1.)"},
      {R"(^conv(\d)\.)", R"(cv\1.)"},
      {R"(^(cv\d\.0)\.conv(\d)\.)", R"(\1.cv\2.)"},
      {R"(\.bottleneck\.(\d+)\.conv(\d)\.)", R"(.m.\1.cv\2.)"},
      {R"(^heads\.(\d+)\.anchor_conv\.)", R"(cv2.\1.)"},
      {R"(^heads\.(\d+)\.class_conv\.)", R"(cv3.\1.)"},
  };
  std::vector<Layer> layers(std::begin(kLayers), std::end(kLayers));
  if (numbered.Find("30.heads.0.class_conv.2.weight")) {
    layers.insert(layers.end(), std::begin(kAuxiliaryLayers), std::end(kAuxiliaryLayers));
  }
  StateDict renamed;
  for (const auto& [name, tensor] : numbered) {
    const size_t dot = name.find('.');
    const auto layer = std::ranges::find(layers, name.substr(0, dot), &Layer::first);
    // anc2vec holds the numbers 0 to 15, which the graph has as a constant.
    if (layer == layers.end() || absl::StrContains(name, ".anc2vec.")) continue;
    std::string inner = name.substr(dot + 1);
    for (const auto& [pattern, rewrite] : rules) RE2::Replace(&inner, pattern, rewrite);
    renamed.Set(absl::StrCat(layer->second, ".", inner), tensor);
  }
  return renamed;
}

std::string SizeOf(const StateDict& tensors) {
  switch (SideOf(tensors, "backbone.conv0.conv.weight")) {
    case 16:
      return "t";
    case 32:
      return SideOf(tensors, "backbone.elan1.cv1.conv.weight") == 64 ? "s" : "m";
    case 64:
      return "c";
    default:
      return "";
  }
}

// yolo9_e2e has a second head, and yolo9_p2 a fourth level.
bool IsDerivedFamily(const StateDict& tensors) {
  return HasTensorsUnder(tensors, "head.one2one_") || HasTensorsUnder(tensors, "neck.elan_up3.");
}

}  // namespace

std::optional<Recognized> RecognizeYolo9(const StateDict& tensors, const Clues&) {
  Recognized facts;
  if (tensors.Find("22.heads.0.class_conv.2.weight")) {
    facts.renamed = Rename(tensors);
    facts.extras.Set("letterbox_pad", "center");  // As upstream trains.
  } else if (!tensors.Find("backbone.elan1.cv1.conv.weight") || IsDerivedFamily(tensors)) {
    return std::nullopt;
  }
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  facts.size = SizeOf(ours);
  facts.classes = SideOf(ours, "head.cv3.0.2.weight");
  return facts;
}

std::optional<Recognized> RecognizeYolo9EndToEnd(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "head.one2one_")) return std::nullopt;
  return Recognized{SizeOf(tensors), SideOf(tensors, "head.one2one_cv3.0.2.weight")};
}

std::optional<Recognized> RecognizeYolo9P2(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "neck.elan_up3.")) return std::nullopt;
  return Recognized{SizeOf(tensors), SideOf(tensors, "head.cv3.0.2.weight")};
}

}  // namespace libreyolo::models::yolo9
