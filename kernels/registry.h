// Slots: named operations, each with a plain reference and any number of faster implementations.
// Everything here is thread-safe. The registry holds no kernel; see kernels/builtin.h.
//
//   AttentionSlot().Register({.name = "mine", .run = MyAttention, .predicate = HasMyHardware});
//   AttentionSlot().Resolve(args)->run(args, pool);
//
// LIBREYOLO_KERNELS=off (or reference) allows only references, and any other value only that name
// and references. LIBREYOLO_QUANT_KERNELS is read in its place if it is unset.
#ifndef KERNELS_REGISTRY_H_
#define KERNELS_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace libreyolo {
class ThreadPool;
}  // namespace libreyolo

namespace libreyolo::kernels {

class Trial;

// Whatever the order of registration, a later origin wins over an earlier one.
enum class Origin { kBuiltin, kExternal, kApplication };

struct Candidate {
  std::string name;
  bool active = false;
  std::string reason;  // Why it is active, or why it is not.
};

// What does not depend on a slot's signature. A slot must live until the process ends.
class SlotBase {
 public:
  SlotBase(const SlotBase&) = delete;

  const std::string& name() const { return name_; }

  // The name of the first choice, or "unavailable".
  std::string Active();
  // Every implementation, in order of preference.
  std::vector<Candidate> Explain();

  // Removes the implementations of this name, but never the reference. False if there were none.
  bool Unregister(std::string_view name);
  // Keeps them from being chosen for the rest of the process, and warns once.
  void SwitchOff(std::string_view name, std::string_view reason);

 protected:
  struct Registration {
    std::string name;
    Origin origin = Origin::kApplication;
    std::function<bool()> predicate;
    std::function<void(Trial&)> try_one_case;
    int64_t gated_features = 0;
    std::shared_ptr<const void> implementation;
  };
  using Filter = std::function<bool(const std::shared_ptr<const void>&)>;

  SlotBase(std::string name, std::shared_ptr<const void> reference);
  ~SlotBase();

  const std::shared_ptr<const void>& reference() const { return reference_; }
  void Add(Registration registration);
  // The most preferred implementation that is eligible and passes `filter`, or null.
  std::shared_ptr<const void> First(const Filter& filter);
  [[noreturn]] static void DeclineCase();

 private:
  struct Entry;

  std::string Objection(Entry& entry);
  void SwitchOff(Entry& entry, std::string_view reason);
  static void WarnOfUnknownOverride();

  const std::string name_;
  const std::shared_ptr<const void> reference_;
  std::vector<std::shared_ptr<Entry>> entries_;  // In order of preference.
};

template <class Signature>
class Slot;

template <class Result, class Args, class... Rest>
class Slot<Result(const Args&, Rest...)> final : public SlotBase {
 public:
  using Function = std::function<Result(const Args&, Rest...)>;
  // Draws one case from the trial, and compares the kernel with the reference on it.
  using Parity = void (*)(Trial& trial, const Function& kernel);

  struct Implementation {
    std::string name;
    Function run;
    // Optional: whether it can run on this machine. One that throws warns and counts as false.
    std::function<bool()> predicate;
    // Optional: false leaves these arguments to the next in line. It must not read their arrays.
    std::function<bool(const Args&)> accepts;
  };
  using Choice = std::shared_ptr<const Implementation>;

  // `reference` may be empty, and then callers keep a portable path of their own.
  Slot(std::string name, Function reference, Parity parity)
      : SlotBase(std::move(name),
                 reference ? Choice(new Implementation{"reference", reference}) : nullptr),
        parity_(parity) {}

  // Puts it ahead of older ones. Before its first use it must match the reference on a few small
  // cases, or it is switched off. Only the build's gate gives the last argument: the CPU features
  // that it checked. The probe is skipped if they include every feature in use.
  void Register(Implementation implementation, Origin origin = Origin::kApplication,
                int64_t gated_features = 0) {
    const Choice shared(new Implementation(std::move(implementation)));
    Add({shared->name, origin, shared->predicate,
         [this, shared](Trial& trial) { TryOneCase(*shared, trial); }, gated_features, shared});
  }

  // The newest eligible implementation that accepts `args`, else the reference, else null.
  Choice Resolve(const Args& args) {
    return Typed(First([&args](const std::shared_ptr<const void>& next) {
      const Choice choice = Typed(next);
      return !choice->accepts || choice->accepts(args);
    }));
  }

  Choice Reference() const { return Typed(reference()); }

  // All that are eligible, newest first and the reference last.
  std::vector<Choice> Eligible() {
    std::vector<Choice> all;
    First([&all](const std::shared_ptr<const void>& next) {
      all.push_back(Typed(next));
      return false;
    });
    return all;
  }

  void TryOneCase(const Implementation& implementation, Trial& trial) const {
    parity_(trial, [&implementation](const Args& args, Rest... rest) {
      if (implementation.accepts && !implementation.accepts(args)) DeclineCase();
      return implementation.run(args, std::forward<Rest>(rest)...);
    });
  }

 private:
  static Choice Typed(const std::shared_ptr<const void>& erased) {
    return std::static_pointer_cast<const Implementation>(erased);
  }

  const Parity parity_;
};

// The usual slot: a function that shares its work among the caller's threads.
template <class Args>
using KernelSlot = Slot<void(const Args&, ThreadPool&)>;

// Every slot made so far, by name.
std::vector<SlotBase*> Slots();
// Slot name to SlotBase::Active().
std::map<std::string, std::string> Active();

// Asks the predicates and reads the environment again. Registering does this by itself.
void ClearCache();
// Changes whenever a choice may have, so that whoever keeps choices knows when to drop them.
uint64_t RegistryGeneration();
// Whether the environment allows only references.
bool ReferencesOnly();

}  // namespace libreyolo::kernels

#endif  // KERNELS_REGISTRY_H_
