#include "libreyolo/weights/renaming.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace libreyolo {

namespace {

// Nothing if a part is missing or differs; loading then reports the tensor.
std::optional<Tensor> Stacked(const StateDict& theirs, const std::string& name,
                              const Stacking& stacking) {
  Shape shape = theirs.Find(name)->shape();
  std::vector<float> values;
  for (const std::string_view part : stacking.parts) {
    const Tensor* found = theirs.Find(absl::StrReplaceAll(name, {{stacking.parts[0], part}}));
    if (!found || !IsFloat(found->dtype()) || found->shape() != shape || shape.empty())
      return std::nullopt;
    const Tensor floats = found->ToFloat32();
    values.insert(values.end(), floats.floats().begin(), floats.floats().end());
  }
  shape[0] *= 3;
  return Tensor::FromFloats(shape, values);
}

}  // namespace

StateDict Renamed(const StateDict& theirs, std::initializer_list<RenamingRule> rules,
                  const Stacking& stacking) {
  std::deque<RE2> patterns;
  for (const RenamingRule& rule : rules) patterns.emplace_back(rule.first);
  StateDict ours;
  for (const StateDict::Entry& entry : theirs) {
    std::string name = entry.first;
    std::optional<Tensor> tensor = entry.second;
    const auto holds = [&](int part) {
      return !stacking.joined.empty() && absl::StrContains(name, stacking.parts[part]);
    };
    if (holds(1) || holds(2)) continue;
    if (holds(0)) {
      tensor = Stacked(theirs, name, stacking);
      absl::StrReplaceAll({{stacking.parts[0], stacking.joined}}, &name);
    }
    for (size_t i = 0; const RenamingRule& rule : rules)
      RE2::Replace(&name, patterns[i++], rule.second);
    if (tensor) ours.Set(name, *tensor);
  }
  return ours;
}

bool RewriteStateDicts(PyDict& file, std::string_view marker,
                       absl::FunctionRef<StateDict(const StateDict&)> rewrite) {
  const auto is_marked = [&](const PyDict::Entry& entry) {
    const auto* name = entry.first.As<std::string>();
    return name && absl::StrContains(*name, marker) && entry.second.As<Tensor>();
  };
  if (std::ranges::any_of(file, is_marked)) {
    file = ToPyDict(rewrite(TensorsOf(file)));
    return true;
  }
  bool found = false;
  for (const char* key : {"model", "ema", "train_model", "state_dict", "model_state_dict"}) {
    const PyDict* tensors = file[key].As<PyDict>();
    if (!tensors || std::ranges::none_of(*tensors, is_marked)) continue;
    file.Set(key, ToPyDict(rewrite(TensorsOf(*tensors))));
    found = true;
  }
  return found;
}

std::vector<std::string> HubLabels(const PyValue& config, int64_t count) {
  const auto* labels = config["id2label"].As<PyDict>();
  if (!labels || std::ssize(*labels) != count) return {};
  std::vector<std::string> by_id(count);
  for (const auto& [key, label] : *labels) {
    if (size_t id; absl::SimpleAtoi(key.Str(), &id) && id < by_id.size()) by_id[id] = label.Str();
  }
  return by_id;
}

}  // namespace libreyolo
