// The objects of a pickle while it is being read. They may still change, and contain each other.
#ifndef LIBREYOLO_CHECKPOINT_PICKLE_HEAP_H_
#define LIBREYOLO_CHECKPOINT_PICKLE_HEAP_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct PickleNode {
  enum class Kind : uint8_t {
    kLeaf,
    kList,
    kTuple,
    kSet,
    kDict,       // `items` alternate keys and values.
    kNamespace,  // An argparse.Namespace, read as a dictionary.
    kGlobal,     // An allowed class, function or constant.
    kCall,       // A call that is kept as data; `items` are its arguments.
    kStorage,    // `value` is its index.
    kStandIn,    // A foreign class, or anything made from one. It swallows what it is given.
  };

  Kind kind = Kind::kLeaf;
  PyValue value;  // A leaf's value, or the dotted name of a global, call or stand-in.
  std::vector<PickleNode*> items;

  // Set by Freeze, which then keeps the finished container in `value`.
  enum class Progress : uint8_t { kNew, kOpen, kDone } progress = Progress::kNew;
  int depth = 0;
  int64_t unshared_bytes = 0;
};

// Owns the nodes, so that neither cycles nor depth matter when they are freed.
class PickleHeap {
 public:
  PickleNode* Add(PickleNode::Kind kind, PyValue value = {}, std::vector<PickleNode*> items = {});
  PickleNode* AddLeaf(PyValue value) { return Add(PickleNode::Kind::kLeaf, std::move(value)); }

 private:
  std::deque<PickleNode> nodes_;
};

// Returns `root` as a value that is safe to walk recursively: it has no cycle, a bounded depth,
// and at most about `max_bytes` even if what is shared is counted each time.
absl::StatusOr<PyValue> Freeze(PickleNode& root, int64_t max_bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_PICKLE_HEAP_H_
