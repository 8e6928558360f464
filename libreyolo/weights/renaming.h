// Giving another library's tensors our names.
#ifndef LIBREYOLO_WEIGHTS_RENAMING_H_
#define LIBREYOLO_WEIGHTS_RENAMING_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

// A regular expression, and what replaces its first match.
using RenamingRule = std::pair<const char*, const char*>;

// Tensors whose names hold the three `parts` become one, whose name holds `joined` instead.
struct Stacking {
  std::array<std::string_view, 3> parts;
  std::string_view joined;
};

// Stacks, and then applies each rule in turn.
StateDict Renamed(const StateDict& theirs, std::initializer_list<RenamingRule> rules,
                  const Stacking& stacking = {});

// Replaces each state dict of a file, such as its "model" and "ema", in which some name holds
// `marker`. Returns whether there was one.
bool RewriteStateDicts(PyDict& file, std::string_view marker,
                       absl::FunctionRef<StateDict(const StateDict&)> rewrite);

// The labels of a config.json's "id2label", by id. Empty unless there are `count`.
std::vector<std::string> HubLabels(const PyValue& config, int64_t count);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_RENAMING_H_
