#include "libreyolo/models/blocks/text_tower.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo::models {

using namespace graph;

namespace {

constexpr int kTextsAtOnce = 16;

absl::StatusOr<std::vector<int>> IdsOf(const TextTower& tower, const Texts& texts,
                                       const std::string& name, std::string_view pattern) {
  const std::string sentence = absl::StrReplaceAll(pattern, {{"{}", name}});
  std::vector<int> ids = texts.tokenizer.Encode(tower.prepare ? tower.prepare(sentence) : sentence);
  if (std::ssize(ids) > tower.context)
    return Invalid("the prompt '", sentence, "' is too long: it has ", ids.size(),
                   " tokens, and this model reads ", tower.context, ". Shorten it.");
  if (tower.padded) ids.resize(tower.context);
  return ids;
}

absl::Status Normalize(std::span<float> vector) {
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& value : vector) value = static_cast<float>(value / length);
  return length > 0 && std::isfinite(length) ? absl::OkStatus() : NotANumber();
}

}  // namespace

Value EmbeddedTokens(const Scope& table, int vocabulary, int width, ImageSize size) {
  Embedding(table, vocabulary, width);
  return Input(table.graph(), "tokens", {size.height, size.width, width});
}

Value CausalMask(Value tokens) {
  const int count = tokens.dim(1);
  return Table(tokens.graph(), {count, count},
               [&](int i) { return i % count > i / count ? -INFINITY : 0; });
}

absl::StatusOr<Tensor> LookUp(const Runner& runner, std::string_view table,
                              std::span<const int> ids) {
  const Tensor& stored = *runner.parameters.Find(table);
  Tensor rows = Tensor::Uninitialized(DType::kFloat32, {std::ssize(ids), stored.shape()[1]});
  for (float* to = rows.floats().data(); const int id : ids) {
    if (id >= stored.shape()[0])
      return Invalid(
          "its tokenizer has more pieces than its weights, so it is another model's. Obtain both "
          "again.");
    const Tensor row = stored.Rows(id, 1).ToFloat32();
    to = std::ranges::copy(row.floats(), to).out;
  }
  return rows;
}

absl::StatusOr<Tensor> EncodeNames(const TextTower& tower, const Texts& texts) {
  std::vector<std::string> patterns(texts.templates.begin(), texts.templates.end());
  if (patterns.empty()) patterns.emplace_back(tower.usual_template);
  std::vector<std::vector<int>> sentences;
  ImageSize size;
  for (const std::string& name : texts.names) {
    for (const std::string& pattern : patterns) {
      LY_ASSIGN_OR_RETURN(sentences.emplace_back(), IdsOf(tower, texts, name, pattern));
      size = {std::min(size.height + 1, kTextsAtOnce),
              std::max(size.width, static_cast<int>(sentences.back().size()))};
    }
  }
  Tensor sums;
  for (size_t first = 0; first < sentences.size(); first += size.height) {
    const auto group = std::span(sentences).subspan(
        first, std::min<size_t>(size.height, sentences.size() - first));
    std::vector<int> ids(int64_t{size.height} * size.width);
    for (size_t i = 0; i < group.size(); ++i) std::ranges::copy(group[i], &ids[i * size.width]);
    LY_ASSIGN_OR_RETURN(const Tensor tokens, LookUp(texts.runner, tower.table, ids));
    const auto add = [&](std::span<const View> outputs) {
      const View& all = outputs[0];
      if (first == 0) sums = Tensor::Zeros(DType::kFloat32, {std::ssize(texts.names), all.side(2)});
      std::vector<float> vector(all.side(2));
      for (int i = 0; i < std::ssize(group); ++i) {
        const View own = {all.base, all.layout.Sliced(0, i, i + 1)};
        for (int k = 0; float& value : vector) value = own(std::ssize(group[i]) - 1, k++);
        LY_RETURN_IF_ERROR(Normalize(vector));
        const std::span<float> sum =
            sums.Rows(static_cast<int64_t>((first + i) / patterns.size()), 1).floats();
        std::ranges::transform(sum, vector, sum.begin(), std::plus());
      }
      return absl::OkStatus();
    };
    LY_RETURN_IF_ERROR(texts.runner.Run(
        kTextNetwork, size, [&](float* input) { std::ranges::copy(tokens.floats(), input); }, add));
  }
  for (int64_t i = 0; i < sums.shape()[0]; ++i)
    LY_RETURN_IF_ERROR(Normalize(sums.Rows(i, 1).floats()));
  return sums;
}

// Both activations are x * sigmoid(something), which for CLIP folds into the layer before.
Value ClipMlp(const Scope& s, Value x, const ClipOptions& options) {
  constexpr float kSlope = 1.702f, kTwiceRootOfTwoOverPi = 1.5957691216f;
  const Value h = Linear(s / "fc1", x, options.hidden);
  return Linear(
      s / "fc2",
      options.tanh_gelu
          ? h * Sigmoid((h * h * (0.044715f * kTwiceRootOfTwoOverPi) + kTwiceRootOfTwoOverPi) * h)
          : Silu(h * Expand(Scalar(s.graph(), kSlope), {options.hidden})) * (1 / kSlope),
      x.features());
}

Value ClipEncoder(const Scope& s, Value x, const ClipOptions& options, std::optional<Value> mask) {
  if (mask) mask = Reshape(*mask, {1, 1, x.dim(1), x.dim(1)});
  for (int i = 0; i < options.layers; ++i) {
    const Scope at = s / "layers" / i;
    const Value normed = LayerNorm(at / "layer_norm1", x, options.eps());
    x = x +
        ProjectedAttention(at / "self_attn", normed, normed, normed, {options.heads, false}, mask);
    x = x + ClipMlp(at / "mlp", LayerNorm(at / "layer_norm2", x, options.eps()), options);
  }
  return x;
}

void InferTextSettings(const StateDict& tensors, std::string_view table, const std::string& layers,
                       Config& config) {
  SetIfSane(config, "vocabulary", SideOf(tensors, table), 1 << 20);
  SetIfSane(config, "text_layers", CountUnder(tensors, layers), 100);
}

}  // namespace libreyolo::models
