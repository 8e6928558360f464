#include "libreyolo/checkpoint/pickle_heap.h"

#include <algorithm>
#include <string>
#include <utility>

#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/limits.h"

namespace libreyolo {
namespace {

using Kind = PickleNode::Kind;
using Progress = PickleNode::Progress;

int64_t OwnBytes(const PyValue& value) {
  int64_t bytes = sizeof(PyValue);
  if (const auto* text = value.As<std::string>()) bytes += std::ssize(*text);
  if (const auto* data = value.As<PyBytes>()) bytes += std::ssize(data->bytes);
  // Printing it takes time quadratic in its length.
  if (const auto* big = value.As<PyBigInt>())
    bytes += std::ssize(big->bytes) * std::ssize(big->bytes);
  return bytes;
}

PyValue Assemble(PickleNode& node, std::vector<PyValue> items) {
  switch (node.kind) {
    case Kind::kLeaf:
      break;
    case Kind::kList:
      return PySequence{std::move(items), PySequence::Kind::kList};
    case Kind::kTuple:
      return PySequence{std::move(items), PySequence::Kind::kTuple};
    case Kind::kSet:
      return PySequence{std::move(items), PySequence::Kind::kSet};
    case Kind::kDict:
    case Kind::kNamespace: {
      PyDict dictionary;
      for (size_t i = 0; i < items.size(); i += 2) {
        dictionary.Append(std::move(items[i]), std::move(items[i + 1]));
      }
      return dictionary;
    }
    case Kind::kGlobal:
      return PyObject{PyObject::Kind::kConstant, node.value.Str()};
    case Kind::kCall:
      return PyObject{PyObject::Kind::kCall, node.value.Str(), std::move(items)};
    case Kind::kStorage:
      return PyObject{PyObject::Kind::kStandIn, "torch.Storage"};
    case Kind::kStandIn:
      return PyObject{PyObject::Kind::kStandIn, node.value.Str()};
  }
  return std::move(node.value);
}

absl::Status FreezeNode(PickleNode& node, int level, int64_t max_bytes) {
  if (level + node.depth > kMaxNesting) return OverLimit("levels of nesting", kMaxNesting);
  if (node.progress != Progress::kNew) return absl::OkStatus();
  node.progress = Progress::kOpen;
  node.unshared_bytes = OwnBytes(node.value);
  std::vector<PyValue> items;
  for (PickleNode* item : node.items) {
    const bool is_cycle = item->progress == Progress::kOpen;
    if (!is_cycle) {
      LY_RETURN_IF_ERROR(FreezeNode(*item, level + 1, max_bytes));
      node.depth = std::max(node.depth, item->depth + 1);
    }
    node.unshared_bytes += is_cycle ? int64_t{sizeof(PyValue)} : item->unshared_bytes;
    if (node.unshared_bytes > max_bytes) {
      return OverLimit("bytes of plain data, with shared values counted each time", max_bytes);
    }
    items.push_back(is_cycle ? PyObject{PyObject::Kind::kStandIn, "circular reference"}
                             : item->value);
  }
  node.value = Assemble(node, std::move(items));
  node.progress = Progress::kDone;
  return absl::OkStatus();
}

}  // namespace

PickleNode* PickleHeap::Add(Kind kind, PyValue value, std::vector<PickleNode*> items) {
  return &nodes_.emplace_back(PickleNode{kind, std::move(value), std::move(items)});
}

absl::StatusOr<PyValue> Freeze(PickleNode& root, int64_t max_bytes) {
  LY_RETURN_IF_ERROR(FreezeNode(root, 0, max_bytes));
  return root.value;
}

}  // namespace libreyolo
