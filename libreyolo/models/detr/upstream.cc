#include "libreyolo/models/detr/upstream.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/tasks/detect/queries.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::detr {

namespace {

StateDict FromTransformers(const StateDict& theirs) {
  return Renamed(theirs,
                 {
                     {R"(^model\.backbone\.(conv_encoder\.)?model\.)", "backbone.0.body."},
                     {R"(^model\.input_projection\.)", "input_proj."},
                     {R"(^model\.query_position_embeddings\.)", "query_embed."},
                     {R"(^model\.(encoder|decoder)\.)", R"(transformer.\1.)"},
                     {R"(\.self_attn_layer_norm\.)", ".norm1."},
                     {R"(\.encoder_attn_layer_norm\.)", ".norm2."},
                     {R"((encoder\.layers\.\d+)\.final_layer_norm\.)", R"(\1.norm2.)"},
                     {R"(\.final_layer_norm\.)", ".norm3."},
                     {R"(\.encoder_attn\.)", ".multihead_attn."},
                     {R"(\.o_proj\.)", ".out_proj."},
                     {R"((\.mlp)?\.fc(\d)\.)", R"(.linear\2.)"},
                     {R"(\.layernorm\.)", ".norm."},
                     {R"(^class_labels_classifier\.)", "class_embed."},
                     {R"(^bbox_predictor\.)", "bbox_embed."},
                 },
                 {{".q_proj.", ".k_proj.", ".v_proj."}, ".in_proj_"});
}

void ReadLabels(const std::vector<std::string>& by_id, Recognized& facts) {
  if (by_id.empty()) return;
  const bool coco = by_id.size() == kCocoCategoryIds && by_id[1] == "person";
  for (int id = 0; id < std::ssize(by_id); ++id) {
    if (!coco || CocoClassOf(id) >= 0) facts.names.push_back(by_id[id]);
  }
  facts.classes = std::ssize(facts.names);
}

}  // namespace

std::optional<Recognized> RecognizeDetr(const StateDict& tensors, const Clues& clues) {
  const PyValue& config = clues.keys[kHubConfigKey];
  Recognized facts;
  if (tensors.Find("model.query_position_embeddings.weight") &&
      (config.is_none() || config["model_type"].Str() == "detr")) {
    facts.renamed = FromTransformers(tensors);
  }
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  if (!ours.Find("query_embed.weight") || !ours.Find("backbone.0.body.conv1.weight") ||
      !ours.Find("transformer.decoder.layers.0.multihead_attn.in_proj_weight")) {
    return std::nullopt;
  }
  // Dilation leaves no trace in the tensors.
  const bool dilated = config["dilation"].Str() == "True" ||
                       absl::StrContains(clues.file_name + clues.keys.GetString("size"), "dc5");
  facts.size = absl::StrCat(HasTensorsUnder(ours, "backbone.0.body.layer3.22.") ? "r101" : "r50",
                            dilated ? "dc5" : "");
  const int64_t columns = SideOf(ours, "class_embed.bias");
  facts.classes = columns == kCocoCategoryIds + 1 ? 80 : std::max<int64_t>(columns - 1, 0);
  ReadLabels(HubLabels(config, columns - 1), facts);
  return facts;
}

}  // namespace libreyolo::models::detr
