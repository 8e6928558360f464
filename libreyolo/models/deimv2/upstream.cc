#include "libreyolo/models/deimv2/upstream.h"

namespace libreyolo::models::deimv2 {

std::optional<Recognized> RecognizeDeimV2(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "decoder.decoder.layers.0.swish_ffn.")) return std::nullopt;
  const char* widest = tensors.Find("decoder.dec_score_head.5.bias") ? "x" : "m";
  return Recognized{SizeBy(SideOf(tensors, "decoder.dec_score_head.0.weight", 1), {{64, "atto"},
                                                                                   {96, "femto"},
                                                                                   {112, "pico"},
                                                                                   {128, "n"},
                                                                                   {192, "s"},
                                                                                   {224, "l"},
                                                                                   {256, widest}}),
                    SideOf(tensors, "decoder.dec_score_head.0.bias")};
}

}  // namespace libreyolo::models::deimv2
