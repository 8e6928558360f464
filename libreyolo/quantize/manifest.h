// The key "quant" of a checkpoint, and the modules that it selects.
#ifndef LIBREYOLO_QUANTIZE_MANIFEST_H_
#define LIBREYOLO_QUANTIZE_MANIFEST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/graph/graph.h"
#include "quant/recipes.h"

namespace libreyolo::quantize {

struct Manifest {
  const quant::Recipe* recipe = nullptr;
  std::vector<std::string> keep;        // keep_high_precision
  std::vector<std::string> tensorwise;  // fp8_tensorwise_weights
  bool finalized = false;
};

absl::StatusOr<const quant::Recipe*> RecipeNamed(std::string_view name);

absl::StatusOr<Manifest> ParseManifest(const PyValue& value, const quant::Policy& policy);

struct Module {
  std::string name;
  graph::Parameter weight;
  bool tensorwise = false;
  bool packed = true;  // Otherwise its weights stay floats in every file.

  bool linear() const { return weight.shape.size() == 2; }
};

// Whether a module of this name stays in float.
bool IsKept(const std::string& name, const Manifest& manifest, const quant::Policy& policy);

// For Python's recipes. In order of declaration. Fails if a recipe that is no cast selects none.
absl::StatusOr<std::vector<Module>> Select(const graph::Declarations& declarations,
                                           const Manifest& manifest, const quant::Policy& policy);

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_MANIFEST_H_
