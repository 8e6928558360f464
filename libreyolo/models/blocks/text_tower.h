// Networks that turn each text into one vector, as in CLIP, and the layers that they share with its
// image side.
#ifndef LIBREYOLO_MODELS_BLOCKS_TEXT_TOWER_H_
#define LIBREYOLO_MODELS_BLOCKS_TEXT_TOWER_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models {

// The place in Definition::networks of one that reads text.
inline constexpr int kTextNetwork = 1;

// Its input is the table's rows for some texts: [size.height, size.width, width]. The table stays
// out of the graph, since a few of its rows are needed.
graph::Value EmbeddedTokens(const graph::Scope& table, int vocabulary, int width, ImageSize size);
// [tokens, tokens], which hides what comes later.
graph::Value CausalMask(graph::Value tokens);

// The rows of a table, as [ids, width].
absl::StatusOr<Tensor> LookUp(const Runner& runner, std::string_view table,
                              std::span<const int> ids);

// The network gives a vector for each token, and the last token's counts.
struct TextTower {
  std::string_view table;
  int context;          // The most tokens.
  bool padded = false;  // To that many, with id 0.
  std::string_view usual_template = "{}";
  std::string (*prepare)(std::string_view) = nullptr;
};
// [names, features], of unit length.
absl::StatusOr<Tensor> EncodeNames(const TextTower& tower, const Texts& texts);

struct ClipOptions {
  int layers, heads, hidden;
  bool tanh_gelu = false;  // SigLIP's activation and eps, in place of CLIP's.
  float eps() const { return tanh_gelu ? 1e-6f : 1e-5f; }
};
graph::Value ClipMlp(const graph::Scope& s, graph::Value x, const ClipOptions& options);
// With the names that transformers gives it. The attention is not fused.
graph::Value ClipEncoder(const graph::Scope& s, graph::Value x, const ClipOptions& options,
                         std::optional<graph::Value> mask = {});

inline constexpr int kClipVocabulary = 49408;
// Reads the settings "vocabulary" and "text_layers".
void InferTextSettings(const StateDict& tensors, std::string_view table, const std::string& layers,
                       Config& config);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_TEXT_TOWER_H_
