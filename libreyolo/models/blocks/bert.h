// BERT-base's encoder, for a text whose phrases do not see each other.
#ifndef LIBREYOLO_MODELS_BLOCKS_BERT_H_
#define LIBREYOLO_MODELS_BLOCKS_BERT_H_

#include <cmath>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models {

// For each token: its id, its place in its phrase, and which phrase that is.
struct BertText {
  std::vector<int> ids, places, phrases;

  float MaskAt(int query, int key) const { return phrases[query] == phrases[key] ? 0 : -INFINITY; }
};

inline constexpr int kBertVocabulary = 30522;

// Adds the graph's input, and gives [1, tokens, 768].
graph::Value Bert(const graph::Scope& s, int tokens, int layers = 12,
                  int vocabulary = kBertVocabulary);

// Runs the text network, which has a Bert named `name`, and gives its output.
absl::StatusOr<Tensor> RunBert(Runner& runner, const std::string& name, const BertText& text);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_BERT_H_
