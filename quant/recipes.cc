#include "quant/recipes.h"

#include <algorithm>

#include "quant/arithmetic.h"

namespace libreyolo::quant {
namespace {

using enum Recipe::Inputs;

constexpr Recipe kRecipes[] = {
    {"fp16", DType::kFloat16},
    {"bf16", DType::kBFloat16},
    {"int8", {}, true, {Code::kInt8}, kCalibratedInt8},
    {"fp8", {}, true, {Code::kE4M3}, kCalibratedE4M3},
    {"w4a16", {}, false, {Code::kGroupedInt, 128, 4}, kFloat},
    {"w4a8", {}, false, {Code::kGroupedInt, 128, 4}, kCalibratedInt8},
    {"int2", {}, false, {Code::kGroupedInt, 64, 2}, kCalibratedInt8},
    {"nvfp4", {}, false, {Code::kNvfp4, 16, 4}, kAsWeights},
    {"mxfp4", {}, false, {Code::kMxfp4, 32, 4}, kAsWeights},
    {"w8a8", {}, true, {Code::kInt8}, kSmoothedInt8},
};

}  // namespace

std::span<const Recipe> Recipes() { return kRecipes; }

const Recipe* FindRecipe(std::string_view name) {
  const Recipe* found = std::ranges::find(kRecipes, name, &Recipe::name);
  return found == std::end(kRecipes) ? nullptr : found;
}

std::optional<Quantizer> InputQuantizer(const Recipe& recipe, std::optional<Range> range) {
  if (recipe.inputs == kAsWeights) return recipe.weights;
  if (!recipe.calibrated() || !range) return std::nullopt;
  if (recipe.inputs == kCalibratedE4M3) {
    return Quantizer{
        .code = Code::kE4M3,
        .scale = Floored(std::max(std::abs(range->low), std::abs(range->high)) / kLargestE4M3)};
  }
  const float low = std::min(range->low, 0.0f),
              scale = Floored((std::max(range->high, 0.0f) - low) / 255);
  return Quantizer{.scale = scale, .zero_point = Clamp(rintf(-128 - low / scale), -128, 127)};
}

}  // namespace libreyolo::quant
