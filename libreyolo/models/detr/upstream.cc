#include "libreyolo/models/detr/upstream.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/tasks/detect/queries.h"
#include "re2/re2.h"

namespace libreyolo::models {

namespace {

Tensor Stacked(const std::vector<Tensor>& parts) {
  std::vector<float> values;
  for (const Tensor& part : parts) {
    const Tensor floats = part.ToFloat32();
    values.insert(values.end(), floats.floats().begin(), floats.floats().end());
  }
  Shape shape = parts[0].shape();
  shape[0] *= std::ssize(parts);
  return Tensor::FromFloats(shape, values);
}

StateDict FromTransformers(const StateDict& theirs) {
  const std::pair<RE2, const char*> rules[] = {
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
  };
  StateDict ours;
  for (auto [name, tensor] : theirs) {
    if (absl::StrContains(name, ".k_proj.") || absl::StrContains(name, ".v_proj.")) continue;
    if (absl::StrContains(name, ".q_proj.")) {
      std::vector<Tensor> parts;
      for (const char* part : {".q_proj.", ".k_proj.", ".v_proj."}) {
        const Tensor* found = theirs.Find(absl::StrReplaceAll(name, {{".q_proj.", part}}));
        if (found && IsFloat(found->dtype()) && found->shape() == tensor.shape())
          parts.push_back(*found);
      }
      if (parts.size() < 3 || tensor.shape().empty()) continue;  // Loading reports it as missing.
      tensor = Stacked(parts);
      absl::StrReplaceAll({{".q_proj.", ".in_proj_"}}, &name);
    }
    for (const auto& [pattern, rewrite] : rules) RE2::Replace(&name, pattern, rewrite);
    ours.Set(name, tensor);
  }
  return ours;
}

// Requires a label for each column but the last.
void ReadLabels(const PyDict& labels, Recognized& facts) {
  const bool coco = labels.size() == kCocoCategoryIds && labels.GetString("1") == "person";
  std::vector<std::string> by_id(labels.size());
  for (const auto& [key, label] : labels) {
    if (size_t id; absl::SimpleAtoi(key.Str(), &id) && id < by_id.size()) by_id[id] = label.Str();
  }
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
  if (const auto* labels = config["id2label"].As<PyDict>();
      labels && std::ssize(*labels) == columns - 1)
    ReadLabels(*labels, facts);
  return facts;
}

}  // namespace libreyolo::models
