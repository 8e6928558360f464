// The names that a checkpoint may use, and what calling them gives. Nothing is imported or run.
#ifndef LIBREYOLO_CHECKPOINT_PICKLE_GLOBALS_H_
#define LIBREYOLO_CHECKPOINT_PICKLE_GLOBALS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/pickle_heap.h"
#include "libreyolo/checkpoint/storage.h"

namespace libreyolo {

// The refusal of a class or function that is not plain data.
absl::Status ForeignNameError(std::string_view name);

class PickleGlobals {
 public:
  PickleGlobals(PickleHeap& heap, bool allow_stand_ins)
      : heap_(heap), allow_stand_ins_(allow_stand_ins) {}

  absl::StatusOr<PickleNode*> Find(std::string_view module, std::string_view name);
  absl::StatusOr<PickleNode*> Call(PickleNode& callee, const PickleNode& arguments);
  // Resolves one of the persistent ids by which torch.save refers to its storages.
  absl::StatusOr<PickleNode*> LoadPersistent(const PickleNode& id);

  std::vector<Storage>& storages() { return storages_; }
  // In order of appearance.
  std::vector<std::string>& foreign_names() { return foreign_names_; }

 private:
  using Arguments = std::span<PickleNode* const>;

  absl::StatusOr<PickleNode*> StandIn(std::string_view module, const std::string& name);
  absl::StatusOr<PickleNode*> RebuildTensor(Arguments arguments, bool names_dtype);
  absl::StatusOr<PickleNode*> MakeDict(Arguments arguments);
  // Calls copy their arguments, and a pickle can repeat a call with two bytes.
  absl::Status ChargeForCopy(int64_t bytes);

  PickleHeap& heap_;
  const bool allow_stand_ins_;
  int64_t copied_bytes_ = 0;
  std::vector<Storage> storages_;
  std::map<std::string, size_t, std::less<>> storage_by_key_;
  std::vector<std::string> foreign_names_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_PICKLE_GLOBALS_H_
