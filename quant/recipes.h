// The recipes, and which modules they apply to.
#ifndef QUANT_RECIPES_H_
#define QUANT_RECIPES_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "quant/quantizer.h"

namespace libreyolo::quant {

struct Recipe {
  std::string_view name;
  std::optional<DType> cast;  // Casts the whole model; the other fields are then unused.
  bool convolutions = false;  // As well as linear layers.
  Quantizer weights;
  enum class Inputs {
    kFloat,
    kCalibratedInt8,
    kCalibratedE4M3,
    kAsWeights,
    kSmoothedInt8,  // With a calibrated factor for each channel, on the layers of the folded graph.
  } inputs = Inputs::kFloat;

  bool calibrated() const {
    return inputs == Inputs::kCalibratedInt8 || inputs == Inputs::kCalibratedE4M3;
  }
  bool smoothed() const { return inputs == Inputs::kSmoothedInt8; }
  bool stores_range() const { return inputs != Inputs::kAsWeights; }
};

std::span<const Recipe> Recipes();
// Null if there is none.
const Recipe* FindRecipe(std::string_view name);

// The values that calibration saw at a module's input.
struct Range {
  float low = 0, high = 0;
};

// Nothing if the input stays float, as it does without a range that it needs.
std::optional<Quantizer> InputQuantizer(const Recipe& recipe, std::optional<Range> range);

// How Python LibreYOLO quantizes a family. A module stays float if its name contains an entry.
struct Policy {
  std::vector<std::string> default_keep, always_keep;
  std::string module_prefix;  // That its modules' names have and its tensors' lack.
  std::string
      tensorwise_under;  // In fp8, linear layers with this prefix have one scale by default.
};

}  // namespace libreyolo::quant

#endif  // QUANT_RECIPES_H_
