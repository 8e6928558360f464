#include "libreyolo/weights/adapters.h"

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace libreyolo {
namespace {

constexpr int64_t kAdapterRank = 16;

std::optional<Tensor> MergedWeight(const StateDict& tensors, const std::string& layer) {
  const auto floats = [&](const char* part, const Shape& shape) -> std::optional<Tensor> {
    const Tensor* found = tensors.Find(layer + part);
    if (!found || !IsFloat(found->dtype()) || found->shape() != shape) return std::nullopt;
    return found->ToFloat32();
  };
  const Shape shape = tensors.Find(layer + ".base_layer.weight")->shape();
  if (shape.size() != 2) return std::nullopt;
  const int64_t outputs = shape[0], inputs = shape[1];
  const std::optional<Tensor> base = floats(".base_layer.weight", shape);
  const std::optional<Tensor> down = floats(".lora_A.default.weight", {kAdapterRank, inputs});
  const std::optional<Tensor> up = floats(".lora_B.default.weight", {outputs, kAdapterRank});
  constexpr char kMagnitudes[] = ".lora_magnitude_vector.default.weight";
  const std::optional<Tensor> magnitudes = floats(kMagnitudes, {outputs});
  if (!base || !down || !up || (!magnitudes && tensors.Find(layer + kMagnitudes)))
    return std::nullopt;

  const Tensor merged = Tensor::FromFloats(shape, base->floats());
  const std::span<const float> a = down->floats(), b = up->floats();
  for (int64_t output = 0; output < outputs; ++output) {
    const std::span<float> row = merged.floats().subspan(output * inputs, inputs);
    for (int64_t k = 0; k < kAdapterRank; ++k) {
      for (int64_t i = 0; i < inputs; ++i)
        row[i] += b[output * kAdapterRank + k] * a[k * inputs + i];
    }
    if (!magnitudes) continue;
    // DoRA keeps the direction of each row, and learns its length apart.
    double squares = 0;
    for (const float value : row) squares += double{value} * value;
    const double factor = magnitudes->floats()[output] / std::sqrt(squares);
    for (float& value : row) value = static_cast<float>(value * factor);
  }
  return merged;
}

}  // namespace

StateDict WithAdaptersMerged(const StateDict& tensors) {
  std::map<std::string, Tensor, std::less<>> merged;  // By layer.
  for (const auto& [name, tensor] : tensors) {
    if (!name.ends_with(".base_layer.weight")) continue;
    const std::string layer = name.substr(0, name.rfind(".base_layer."));
    if (const std::optional<Tensor> weight = MergedWeight(tensors, layer)) merged[layer] = *weight;
  }
  StateDict plain;
  for (const auto& [name, tensor] : tensors) {
    const auto layer =
        merged.find(name.substr(0, std::min(name.find(".base_layer."), name.find(".lora_"))));
    if (layer == merged.end()) {
      plain.Set(absl::StrReplaceAll(name, {{"base_model.model.", ""}}), tensor);
    } else if (!absl::StrContains(name, ".lora_")) {
      plain.Set(absl::StrReplaceAll(name, {{"base_model.model.", ""}, {"base_layer.", ""}}),
                name.ends_with(".weight") ? layer->second : tensor);
    }
  }
  return plain;
}

}  // namespace libreyolo
