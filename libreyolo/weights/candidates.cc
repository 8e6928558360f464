#include "libreyolo/weights/candidates.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace libreyolo {
namespace {

constexpr std::string_view kKeys[] = {
    "ema.module", "ema",   "ema_state_dict", "params_ema",       "params", "ema_net",
    "net",        "model", "state_dict",     "model_state_dict", ""};

// DistributedDataParallel adds "module.", and torch.compile "_orig_mod." wherever it was applied.
std::string Unwrapped(std::string_view name) {
  const std::string uncompiled = absl::StrReplaceAll(name, {{"_orig_mod.", ""}});
  name = uncompiled;
  while (absl::ConsumePrefix(&name, "module.")) continue;
  return std::string(name);
}

StateDict Under(const StateDict& tensors, std::string_view prefix) {
  StateDict inner;
  for (const auto& [name, tensor] : tensors) {
    const std::string plain = Unwrapped(name);
    if (plain.starts_with(prefix)) inner.Set(Unwrapped(plain.substr(prefix.size())), tensor);
  }
  return inner;
}

}  // namespace

std::vector<Candidate> WithoutPrefixes(const Candidate& wrapped) {
  std::vector<Candidate> candidates;
  for (const std::string_view prefix :
       {"ema.model.model.", "ema.model.", "ema.", "", "model.model.", "model."}) {
    StateDict tensors = Under(wrapped.tensors, prefix);
    if (tensors.empty()) continue;
    const std::string_view dot = wrapped.key.empty() || prefix.empty() ? "" : ".";
    candidates.push_back(
        {absl::StrCat(wrapped.key, dot, absl::StripSuffix(prefix, ".")), std::move(tensors)});
  }
  return candidates;
}

std::vector<Candidate> CandidatesIn(const PyDict& file) {
  std::vector<Candidate> candidates;
  for (const std::string_view key : kKeys) {
    const PyDict* dictionary = &file;
    for (const std::string_view part : absl::StrSplit(key, '.', absl::SkipEmpty())) {
      if (dictionary) dictionary = (*dictionary)[part].As<PyDict>();
    }
    if (dictionary == nullptr) continue;
    std::ranges::move(WithoutPrefixes({std::string(key), TensorsOf(*dictionary)}),
                      std::back_inserter(candidates));
  }
  return candidates;
}

}  // namespace libreyolo
