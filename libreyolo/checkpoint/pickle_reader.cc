#include "libreyolo/checkpoint/pickle_reader.h"

#include <algorithm>
#include <bit>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/pickle_globals.h"
#include "libreyolo/checkpoint/pickle_heap.h"
#include "libreyolo/checkpoint/pickle_opcodes.h"

namespace libreyolo {
namespace {

using Kind = PickleNode::Kind;
using Nodes = std::vector<PickleNode*>;

// Reads ahead in blocks, since a legacy stream does not say where its pickle ends.
class Input {
 public:
  Input(const ByteSource& source, int64_t offset)
      : source_(source), start_(offset), offset_(offset) {}

  int64_t offset() const { return offset_; }
  int64_t consumed() const { return offset_ - start_; }

  // The result lasts until the next call.
  absl::StatusOr<std::string_view> Take(uint64_t count) {
    if (count > ahead_.size()) LY_RETURN_IF_ERROR(Refill(count));
    const std::string_view taken = ahead_.substr(0, count);
    ahead_.remove_prefix(count);
    offset_ += static_cast<int64_t>(count);
    return taken;
  }

  absl::StatusOr<uint64_t> Number(int width) {
    LY_ASSIGN_OR_RETURN(const std::string_view bytes, Take(width));
    return LittleEndian(bytes);
  }

  // Bytes that follow their count.
  absl::StatusOr<std::string_view> Counted(int count_width) {
    LY_ASSIGN_OR_RETURN(const uint64_t count, Number(count_width));
    return Take(count);
  }

  absl::StatusOr<std::string> Line() {
    constexpr size_t kMaxLineBytes = 1024;
    for (std::string line; line.size() < kMaxLineBytes;) {
      LY_ASSIGN_OR_RETURN(const std::string_view next, Take(1));
      if (next == "\n") return line;
      line += next;
    }
    return Malformed("the name of a class does not end");
  }

 private:
  absl::Status Refill(uint64_t wanted) {
    constexpr int64_t kBlockBytes = 1 << 16;
    const auto count = static_cast<int64_t>(wanted);
    LY_RETURN_IF_ERROR(source_.CheckRange(offset_, count));
    if (consumed() + count > kMaxPlainDataBytes) {
      return OverLimit("bytes of pickle", kMaxPlainDataBytes);
    }
    const int64_t left = source_.size() - offset_;
    LY_ASSIGN_OR_RETURN(block_, source_.Read(offset_, std::clamp(kBlockBytes, count, left)));
    ahead_ = block_;
    return absl::OkStatus();
  }

  const ByteSource& source_;
  const int64_t start_;
  int64_t offset_;
  std::string block_;
  std::string_view ahead_;
};

PyValue SignedInteger(std::string_view bytes) {
  if (bytes.empty()) return 0;
  if (bytes.size() > 8) return PyBigInt{std::string(bytes)};
  const size_t unused_bits = 64 - 8 * bytes.size();
  return static_cast<int64_t>(LittleEndian(bytes) << unused_bits) >> unused_bits;
}

// Pickle's stack machine.
class Machine {
 public:
  Machine(const ByteSource& source, int64_t offset, bool allow_stand_ins)
      : input_(source, offset), globals_(heap_, allow_stand_ins) {}

  absl::StatusOr<Unpickled> Run() {
    for (int64_t count = 0; count < kMaxPickleInstructions; ++count) {
      LY_ASSIGN_OR_RETURN(const uint64_t code, input_.Number(1));
      if (static_cast<Opcode>(code) == Opcode::kStop) return Finish();
      LY_RETURN_IF_ERROR(Execute(static_cast<Opcode>(code)));
    }
    return OverLimit("pickle instructions", kMaxPickleInstructions);
  }

 private:
  absl::StatusOr<Unpickled> Finish() {
    LY_ASSIGN_OR_RETURN(PickleNode* const root, Pop());
    // One byte of pickle can be one value. Sharing may add to that, but not without bound.
    const int64_t allowance = (int64_t{16} << 20) + input_.consumed() * int64_t{sizeof(PyValue)};
    LY_ASSIGN_OR_RETURN(PyValue value, Freeze(*root, std::min(allowance, kMaxPlainDataBytes)));
    return Unpickled{std::move(value), std::move(globals_.storages()),
                     std::move(globals_.foreign_names()), input_.offset()};
  }

  absl::Status Execute(Opcode code) {
    using enum Opcode;
    switch (code) {
        // clang-format off
      case kProto:            return CheckProtocol();
      case kFrame:            return input_.Number(8).status();
      case kMark:             marks_.push_back(stack_.size()); return absl::OkStatus();
      case kPop:              return Pop().status();
      case kPopMark:          return PopToMark().status();

      case kNone:             return Push(heap_.AddLeaf({}));
      case kNewTrue:          return Push(heap_.AddLeaf(true));
      case kNewFalse:         return Push(heap_.AddLeaf(false));
      case kBinInt1:          return PushUnsigned(1);
      case kBinInt2:          return PushUnsigned(2);
      case kBinInt:           return PushLeaf(input_.Take(4), SignedInteger);
      case kLong1:            return PushLeaf(input_.Counted(1), SignedInteger);
      case kBinFloat:         return PushLeaf(input_.Take(8), BigEndianFloat);
      case kShortBinString:
      case kShortBinUnicode:  return PushLeaf(input_.Counted(1), Text);
      case kBinString:
      case kBinUnicode:       return PushLeaf(input_.Counted(4), Text);
      case kShortBinBytes:    return PushLeaf(input_.Counted(1), Bytes);
      case kBinBytes:         return PushLeaf(input_.Counted(4), Bytes);
      case kByteArray8:       return PushLeaf(input_.Counted(8), Bytes);

      case kEmptyTuple:       return Push(heap_.Add(Kind::kTuple));
      case kEmptyList:        return Push(heap_.Add(Kind::kList));
      case kEmptySet:         return Push(heap_.Add(Kind::kSet));
      case kEmptyDict:        return Push(heap_.Add(Kind::kDict));
      case kTuple1:           return PushContainer(Kind::kTuple, Pop(1));
      case kTuple2:           return PushContainer(Kind::kTuple, Pop(2));
      case kTuple3:           return PushContainer(Kind::kTuple, Pop(3));
      case kTuple:            return PushContainer(Kind::kTuple, PopToMark());
      case kFrozenSet:        return PushContainer(Kind::kSet, PopToMark());
      case kAppend:           return Extend(Kind::kList, Pop(1));
      case kAppends:          return Extend(Kind::kList, PopToMark());
      case kAddItems:         return Extend(Kind::kSet, PopToMark());
      case kSetItem:          return Extend(Kind::kDict, Pop(2));
      case kSetItems:         return Extend(Kind::kDict, PopToMark());

      case kBinPut:           return Remember(input_.Number(1));
      case kLongBinPut:       return Remember(input_.Number(4));
      case kMemoize:          return Remember(memo_.size());
      case kBinGet:           return Recall(input_.Number(1));
      case kLongBinGet:       return Recall(input_.Number(4));

      case kGlobal:           return PushGlobalFromInput();
      case kStackGlobal:      return PushGlobalFromStack();
      case kReduce:
      case kNewObj:           return PushCall(Pop(2));
      case kNewObjEx:         return PushCall(Pop(3));
      case kBuild:            return Build();
      case kBinPersId:        return PushPersistent();
      // clang-format on
      default:
        return Malformed(
            absl::StrFormat("its pickle has the instruction 0x%02x, which plain data in protocols "
                            "2 to 5 never needs",
                            static_cast<int>(code)));
    }
  }

  static PyValue Text(std::string_view bytes) { return bytes; }
  static PyValue Bytes(std::string_view bytes) { return PyBytes{std::string(bytes)}; }
  static PyValue BigEndianFloat(std::string_view bytes) {
    return std::bit_cast<double>(LittleEndian(std::string(bytes.rbegin(), bytes.rend())));
  }

  absl::Status CheckProtocol() {
    LY_ASSIGN_OR_RETURN(const uint64_t protocol, input_.Number(1));
    if (protocol >= 2 && protocol <= 5) return absl::OkStatus();
    return Malformed(absl::StrCat("its pickle protocol is ", protocol, ", not 2 to 5"));
  }

  // What lies under the latest mark is out of reach.
  absl::Status CheckDepth(size_t count) const {
    if (stack_.size() >= count + (marks_.empty() ? 0 : marks_.back())) return absl::OkStatus();
    return Malformed("its pickle takes from an empty stack");
  }

  absl::StatusOr<PickleNode*> Top() const {
    LY_RETURN_IF_ERROR(CheckDepth(1));
    return stack_.back();
  }

  absl::StatusOr<PickleNode*> Pop() {
    LY_ASSIGN_OR_RETURN(PickleNode* const top, Top());
    stack_.pop_back();
    return top;
  }

  absl::StatusOr<Nodes> Pop(size_t count) {
    LY_RETURN_IF_ERROR(CheckDepth(count));
    Nodes nodes(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return nodes;
  }

  absl::StatusOr<Nodes> PopToMark() {
    if (marks_.empty()) return Malformed("its pickle lacks a mark");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return Pop(count);
  }

  absl::Status Push(const absl::StatusOr<PickleNode*>& node) {
    if (node.ok()) stack_.push_back(*node);
    return node.status();
  }

  absl::Status PushUnsigned(int width) {
    LY_ASSIGN_OR_RETURN(const uint64_t number, input_.Number(width));
    return Push(heap_.AddLeaf(number));
  }

  absl::Status PushLeaf(const absl::StatusOr<std::string_view>& bytes,
                        PyValue (*decode)(std::string_view)) {
    return bytes.ok() ? Push(heap_.AddLeaf(decode(*bytes))) : bytes.status();
  }

  absl::Status PushContainer(Kind kind, absl::StatusOr<Nodes> items) {
    return items.ok() ? Push(heap_.Add(kind, {}, *std::move(items))) : items.status();
  }

  absl::Status Extend(Kind kind, const absl::StatusOr<Nodes>& items) {
    LY_RETURN_IF_ERROR(items.status());
    LY_ASSIGN_OR_RETURN(PickleNode* const target, Top());
    if (target->kind == Kind::kStandIn) return absl::OkStatus();
    if (target->kind != kind) return Malformed("its pickle adds items to the wrong kind of value");
    if (kind == Kind::kDict && items->size() % 2 != 0) return Malformed("a key has no value");
    target->items.insert(target->items.end(), items->begin(), items->end());
    return absl::OkStatus();
  }

  absl::Status Remember(const absl::StatusOr<uint64_t>& index) {
    LY_RETURN_IF_ERROR(index.status());
    if (*index >= kMaxPickleInstructions) return OverLimit("memo entries", kMaxPickleInstructions);
    if (*index >= memo_.size()) memo_.resize(*index + 1);
    LY_ASSIGN_OR_RETURN(memo_[*index], Top());
    return absl::OkStatus();
  }

  absl::Status Recall(const absl::StatusOr<uint64_t>& index) {
    LY_RETURN_IF_ERROR(index.status());
    if (*index >= memo_.size() || memo_[*index] == nullptr) {
      return Malformed("its pickle refers to a value that it never defined");
    }
    return Push(memo_[*index]);
  }

  absl::Status PushGlobalFromInput() {
    LY_ASSIGN_OR_RETURN(const std::string module, input_.Line());
    LY_ASSIGN_OR_RETURN(const std::string name, input_.Line());
    return Push(globals_.Find(module, name));
  }

  absl::Status PushGlobalFromStack() {
    LY_ASSIGN_OR_RETURN(const Nodes parts, Pop(2));
    const auto* module = parts[0]->value.As<std::string>();
    const auto* name = parts[1]->value.As<std::string>();
    if (!module || !name) return Malformed("the name of a class is not text");
    return Push(globals_.Find(*module, *name));
  }

  absl::Status PushCall(const absl::StatusOr<Nodes>& callee_and_arguments) {
    LY_RETURN_IF_ERROR(callee_and_arguments.status());
    return Push(globals_.Call(*(*callee_and_arguments)[0], *(*callee_and_arguments)[1]));
  }

  absl::Status PushPersistent() {
    LY_ASSIGN_OR_RETURN(const PickleNode* const id, Pop());
    return Push(globals_.LoadPersistent(*id));
  }

  absl::Status Build() {
    LY_ASSIGN_OR_RETURN(PickleNode* const state, Pop());
    LY_ASSIGN_OR_RETURN(PickleNode* const target, Top());
    // A state dict's attributes hold only its modules' version numbers.
    if (target->kind == Kind::kStandIn || target->kind == Kind::kDict) return absl::OkStatus();
    if (target->kind != Kind::kNamespace || state->kind != Kind::kDict) {
      return Malformed("its pickle sets attributes on the wrong kind of value");
    }
    target->items = std::exchange(state->items, {});
    return absl::OkStatus();
  }

  Input input_;
  PickleHeap heap_;
  PickleGlobals globals_;
  Nodes stack_, memo_;
  std::vector<size_t> marks_;
};

}  // namespace

absl::StatusOr<Unpickled> ReadPickle(const ByteSource& source, int64_t offset,
                                     bool allow_stand_ins) {
  return Machine(source, offset, allow_stand_ins).Run();
}

}  // namespace libreyolo
