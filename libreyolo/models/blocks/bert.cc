#include "libreyolo/models/blocks/bert.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/text_tower.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

namespace {

constexpr int kBertWidth = 768;
constexpr float kBertEps = 1e-12f;

}  // namespace

// Each row of the input is a token's embedding, and then its row of the mask.
Value Bert(const Scope& s, int tokens, int layers, int vocabulary) {
  const Scope tables = s / "embeddings";
  Embedding(tables / "word_embeddings", vocabulary, kBertWidth);
  Embedding(tables / "position_embeddings", 512, kBertWidth);
  const Value type = Slice(Embedding(tables / "token_type_embeddings", 2, kBertWidth), 0, 0, 1);
  const Value input = Input(s.graph(), "tokens", {1, tokens, kBertWidth + tokens}),
              mask =
                  Reshape(Features(input, kBertWidth, kBertWidth + tokens), {1, 1, tokens, tokens});
  Value x = LayerNorm(tables / "LayerNorm", Features(input, 0, kBertWidth) + type, kBertEps);
  for (int i = 0; i < layers; ++i) {
    const Scope at = s / "encoder.layer" / i;
    x = x + ProjectedAttention(
                at / "attention", x, x, x,
                {.heads = 12, .names = {"self.query", "self.key", "self.value", "output.dense"}},
                mask);
    x = LayerNorm(at / "attention.output.LayerNorm", x, kBertEps);
    x = x + Linear(at / "output.dense", Gelu(Linear(at / "intermediate.dense", x, 4 * kBertWidth)),
                   kBertWidth);
    x = LayerNorm(at / "output.LayerNorm", x, kBertEps);
  }
  return x;
}

absl::StatusOr<Tensor> RunBert(Runner& runner, const std::string& name, const BertText& text) {
  LY_ASSIGN_OR_RETURN(const Tensor words,
                      LookUp(runner, name + ".embeddings.word_embeddings.weight", text.ids));
  LY_ASSIGN_OR_RETURN(const Tensor places,
                      LookUp(runner, name + ".embeddings.position_embeddings.weight", text.places));
  const int count = static_cast<int>(text.ids.size());
  const auto fill = [&](float* input) {
    for (int i = 0; i < count; ++i) {
      input = std::ranges::transform(words.Rows(i, 1).floats(), places.Rows(i, 1).floats(), input,
                                     std::plus())
                  .out;
      for (int key = 0; key < count; ++key) *input++ = text.MaskAt(i, key);
    }
  };
  Tensor encoded;
  LY_RETURN_IF_ERROR(runner.Run(kTextNetwork, {1, count}, fill, [&](std::span<const View> outputs) {
    encoded = CopyOf(outputs[0]);
    return absl::OkStatus();
  }));
  return encoded;
}

}  // namespace libreyolo::models
