#include "kernels/registry.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/common/cpu_features.h"
#include "kernels/gate/trial.h"
#include "libreyolo/base/warning.h"

namespace libreyolo::kernels {
namespace {

struct Override {
  std::string setting;  // As the user would write it, for messages.
  std::string name;     // In lower case; empty allows all.
  bool checked = false;

  bool references_only() const { return name == "off" || name == "reference"; }
  bool Allows(std::string_view other) const {
    return name.empty() || (!references_only() && absl::EqualsIgnoreCase(name, other));
  }
};

Override ReadOverride() {
  for (const char* variable : {"LIBREYOLO_KERNELS", "LIBREYOLO_QUANT_KERNELS"}) {
    if (const char* value = std::getenv(variable)) {
      const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(value));
      return {absl::StrCat(variable, "=", name), name};
    }
  }
  return {};
}

struct Registry {
  // Recursive, since predicates and probes run under it and may use other slots.
  std::recursive_mutex mutex;
  std::multimap<std::string, SlotBase*> slots;
  Override override = ReadOverride();
  std::atomic<uint64_t> generation = 1;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

// Returns what `call` threw, if anything.
template <class Call>
std::optional<std::string> Thrown(Call call) {
  try {
    call();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

}  // namespace

struct SlotBase::Entry : Registration {
  uint64_t asked_in = 0;  // The generation that `unavailable` is from.
  std::string unavailable, switched_off;
  std::string credential;           // How it was shown to match the reference; empty until then.
  CpuFeatures judged_features = 0;  // Those that the credential covers.
  bool warned_of_predicate = false;
  bool judging = false;
};

SlotBase::SlotBase(std::string name, std::shared_ptr<const void> reference)
    : name_(std::move(name)), reference_(std::move(reference)) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().slots.emplace(name_, this);
}

SlotBase::~SlotBase() {
  const std::lock_guard lock(TheRegistry().mutex);
  std::erase_if(TheRegistry().slots, [this](const auto& named) { return named.second == this; });
}

void SlotBase::Add(Registration registration) {
  const std::lock_guard lock(TheRegistry().mutex);
  const auto first_to_beat = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry->origin <= registration.origin; });
  entries_.insert(first_to_beat, std::make_shared<Entry>(Entry{std::move(registration)}));
  ClearCache();
}

bool SlotBase::Unregister(std::string_view name) {
  const std::lock_guard lock(TheRegistry().mutex);
  if (!std::erase_if(entries_, [&](const auto& entry) { return entry->name == name; }))
    return false;
  ClearCache();
  return true;
}

void SlotBase::SwitchOff(std::string_view name, std::string_view reason) {
  const std::lock_guard lock(TheRegistry().mutex);
  for (const auto& entry : std::vector(entries_)) {
    if (entry->name != name || !entry->switched_off.empty()) continue;
    SwitchOff(*entry, reason);
    ++TheRegistry().generation;
  }
}

void SlotBase::SwitchOff(Entry& entry, std::string_view reason) {
  if (!entry.switched_off.empty()) return;
  entry.switched_off = absl::StrCat("switched off: ", reason);
  Warn(absl::StrCat("The ", name_, " kernel \"", entry.name, "\" is ", entry.switched_off,
                    ". The next in line takes its place."));
}

// Returns why the entry cannot be chosen, or nothing if it can.
std::string SlotBase::Objection(Entry& entry) {
  Registry& registry = TheRegistry();
  if (!registry.override.Allows(entry.name)) return "excluded by " + registry.override.setting;
  if (!entry.switched_off.empty()) return entry.switched_off;
  if (entry.judging) return "its own predicate or probe is asking";

  entry.judging = true;
  if (std::exchange(entry.asked_in, registry.generation) != registry.generation) {
    bool available = !entry.predicate;
    const auto thrown = Thrown([&] { available = available || entry.predicate(); });
    entry.unavailable =
        available ? "" : "its predicate " + (thrown ? "threw " + *thrown : "is false");
    if (thrown && !std::exchange(entry.warned_of_predicate, true)) {
      Warn(absl::StrCat("The ", name_, " kernel \"", entry.name,
                        "\" is not used: ", entry.unavailable, "."));
    }
  }
  // AMX may have become active since the last time.
  const CpuFeatures active = ActiveCpuFeatures();
  if (entry.unavailable.empty() && (active & ~entry.judged_features) != 0) {
    entry.judged_features |= active;
    if ((active & ~entry.gated_features) == 0) {
      entry.credential = "passed the build's gate";
    } else if (const std::string fault = FindFault(Trial::kProbe, entry.try_one_case);
               fault.empty()) {
      entry.credential = "passed its probe";
    } else {
      SwitchOff(entry, "it failed its probe, " + fault);
    }
  }
  entry.judging = false;
  return entry.switched_off.empty() ? entry.unavailable : entry.switched_off;
}

// A mistyped name would otherwise make everything a hundred times slower, without a word.
void SlotBase::WarnOfUnknownOverride() {
  Override& override = TheRegistry().override;
  if (std::exchange(override.checked, true) || override.name.empty() ||
      override.references_only()) {
    return;
  }
  for (const auto& [name, slot] : TheRegistry().slots) {
    for (const auto& entry : slot->entries_) {
      if (override.Allows(entry->name)) return;
    }
  }
  Warn(override.setting +
       " names no kernel, so only the slow references run. `libreyolo kernels` lists the names.");
}

std::shared_ptr<const void> SlotBase::First(const Filter& filter) {
  const std::lock_guard lock(TheRegistry().mutex);
  WarnOfUnknownOverride();
  // By index and by value, since the code that this calls may register or unregister.
  for (size_t i = 0; i < entries_.size(); ++i) {
    const std::shared_ptr<Entry> entry = entries_[i];
    if (!Objection(*entry).empty()) continue;
    bool passed = false;
    if (const auto thrown = Thrown([&] { passed = filter(entry->implementation); })) {
      SwitchOff(*entry, "asked about an input, it threw " + *thrown);
    }
    if (passed) return entry->implementation;
  }
  return reference_ && filter(reference_) ? reference_ : nullptr;
}

void SlotBase::DeclineCase() { throw Trial::Declined(); }

std::string SlotBase::Active() {
  const std::lock_guard lock(TheRegistry().mutex);
  const auto first = First([](const auto&) { return true; });
  for (const auto& entry : entries_) {
    if (entry->implementation == first) return entry->name;
  }
  return first ? "reference" : "unavailable";
}

std::vector<Candidate> SlotBase::Explain() {
  const std::lock_guard lock(TheRegistry().mutex);
  WarnOfUnknownOverride();
  std::vector<Candidate> candidates;
  std::optional<std::string> winner;
  const auto eligible = [&](const std::string& name, const std::string& credential) {
    candidates.push_back({name, !winner, winner ? *winner + " comes first" : credential});
    if (!winner) winner = name;
  };
  for (const auto& entry : std::vector(entries_)) {
    if (std::string objection = Objection(*entry); !objection.empty()) {
      candidates.push_back({entry->name, false, std::move(objection)});
    } else {
      eligible(entry->name, entry->credential);
    }
  }
  if (reference_) eligible("reference", "nothing else is eligible");
  return candidates;
}

std::vector<SlotBase*> Slots() {
  const std::lock_guard lock(TheRegistry().mutex);
  std::vector<SlotBase*> slots;
  for (const auto& [name, slot] : TheRegistry().slots) slots.push_back(slot);
  return slots;
}

std::map<std::string, std::string> Active() {
  std::map<std::string, std::string> active;
  for (SlotBase* slot : Slots()) active[slot->name()] = slot->Active();
  return active;
}

void ClearCache() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (Override now = ReadOverride(); now.setting != registry.override.setting) {
    registry.override = std::move(now);
  }
  ++registry.generation;
}

uint64_t RegistryGeneration() { return TheRegistry().generation; }

bool ReferencesOnly() {
  const std::lock_guard lock(TheRegistry().mutex);
  return TheRegistry().override.references_only();
}

}  // namespace libreyolo::kernels
