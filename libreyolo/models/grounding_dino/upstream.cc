#include "libreyolo/models/grounding_dino/upstream.h"

#include <optional>

#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::grounding_dino {

std::optional<Recognized> RecognizeGroundingDino(const StateDict& tensors, const Clues&) {
  Recognized facts = {.classes = 80, .extras = {{"imgsz", 800}}, .keeps_precision = true};
  if (tensors.Find("model.encoder.layers.0.fusion_layer.text_param")) {
    StateDict swin, rest;
    for (const auto& [name, tensor] : tensors)
      (name.starts_with("model.backbone.") ? swin : rest).Set(name, tensor);
    facts.renamed = Renamed(rest, {{R"(^model\.)", ""}, {R"(^decoder\.bbox_embed)", "bbox_embed"}});
    for (const auto& [name, tensor] : Renamed(
             swin,
             {{R"(^model\.backbone\.conv_encoder\.model\.(encoder\.)?)", ""},
              {R"(embeddings\.patch_embeddings\.projection)", "patch_embed.proj"},
              {R"(embeddings\.norm)", "patch_embed.norm"},
              {"layernorm_before", "norm1"},
              {"layernorm_after", "norm2"},
              {R"(attention\.output\.dense)", "attn.proj"},
              {R"(attention\.self)", "attn"},
              {R"(intermediate\.dense)", "mlp.fc1"},
              {R"(output\.dense)", "mlp.fc2"},
              {R"(hidden_states_norms\.stage2)", "norm1"},
              {R"(hidden_states_norms\.stage3)", "norm2"},
              {R"(hidden_states_norms\.stage4)", "norm3"}},
             {{"attention.self.query", "attention.self.key", "attention.self.value"}, "attn.qkv"}))
      facts.renamed->Set("backbone." + name, tensor);
  }
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  if (!ours.Find("encoder.layers.0.fusion_layer.text_param")) return std::nullopt;
  facts.size = SizeBy(SideOf(ours, "backbone.patch_embed.proj.weight"), {{96, "t"}, {128, "b"}});
  return facts;
}

}  // namespace libreyolo::models::grounding_dino
