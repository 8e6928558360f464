#include "libreyolo/checkpoint/pickle_writer.h"

#include <bit>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/pickle_opcodes.h"
#include "libreyolo/checkpoint/storage.h"
#include "libreyolo/checkpoint/torch_types.h"

namespace libreyolo {
namespace {

using enum Opcode;

std::string DecodeLatin1(std::string_view bytes) {
  std::string utf8;
  for (const uint8_t byte : bytes) {
    if (byte >= 0x80) utf8 += static_cast<char>(0xC0 | byte >> 6);
    utf8 += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return utf8;
}

class Pickler {
 public:
  absl::StatusOr<Pickled> Run(const PyValue& value) {
    Put(kProto, 2, 1);
    LY_RETURN_IF_ERROR(PutValue(value));
    Put(kStop);
    return std::move(result_);
  }

 private:
  void Put(Opcode code, uint64_t operand = 0, int width = 0) {
    result_.bytes += static_cast<char>(code);
    for (int i = 0; i < width; ++i) result_.bytes += static_cast<char>(operand >> 8 * i);
  }

  void PutCounted(Opcode code, int count_width, std::string_view bytes) {
    Put(code, bytes.size(), count_width);
    result_.bytes += bytes;
  }

  void PutText(std::string_view text) { PutCounted(kBinUnicode, 4, text); }

  void PutInteger(int64_t number) {
    if (std::in_range<uint8_t>(number)) return Put(kBinInt1, number, 1);
    if (std::in_range<int32_t>(number)) return Put(kBinInt, number, 4);
    PutCounted(kLong1, 1, {reinterpret_cast<const char*>(&number), sizeof(number)});
  }

  void PutGlobal(std::string_view name) {
    const size_t dot = name.rfind('.');
    Put(kGlobal);
    absl::StrAppend(&result_.bytes, name.substr(0, dot), "\n", name.substr(dot + 1), "\n");
  }

  void BeginCall(std::string_view name) {
    PutGlobal(name);
    Put(kMark);
  }

  void EndCall() {
    Put(kTuple);
    Put(kReduce);
  }

  void PutShape(const Shape& shape) {
    Put(kMark);
    for (const int64_t side : shape) PutInteger(side);
    Put(kTuple);
  }

  void PutStorage(const Tensor& tensor, bool untyped) {
    const std::tuple identity(tensor.bytes().data(), tensor.size(), tensor.dtype());
    const auto [place, added] = storage_keys_.emplace(identity, result_.storages.size());
    if (added) result_.storages.push_back(tensor);
    Put(kMark);
    PutText("storage");
    PutGlobal(StorageClass(tensor.dtype()));
    PutText(absl::StrCat(place->second));
    PutText("cpu");
    PutInteger(untyped ? std::ssize(tensor.bytes()) : tensor.size());
    Put(kTuple);
    Put(kBinPersId);
  }

  void PutTensor(const Tensor& tensor) {
    const bool untyped = StorageClass(tensor.dtype()) == kUntypedStorage;
    BeginCall(untyped ? "torch._utils._rebuild_tensor_v3" : "torch._utils._rebuild_tensor_v2");
    PutStorage(tensor, untyped);
    PutInteger(0);
    PutShape(tensor.shape());
    PutShape(ContiguousStrides(tensor.shape()));
    Put(kNewFalse);                        // requires_grad
    BeginCall("collections.OrderedDict");  // backward_hooks
    EndCall();
    if (untyped) PutGlobal(absl::StrCat("torch.", DTypeName(tensor.dtype())));
    EndCall();
  }

  absl::Status PutValues(const std::vector<PyValue>& values) {
    for (const PyValue& value : values) LY_RETURN_IF_ERROR(PutValue(value));
    return absl::OkStatus();
  }

  absl::Status PutSequence(const PySequence& sequence) {
    if (sequence.kind == PySequence::Kind::kSet) {
      return PutObject({PyObject::Kind::kCall, "builtins.set", {PySequence{sequence.items}}});
    }
    const bool is_list = sequence.kind == PySequence::Kind::kList;
    if (is_list) Put(kEmptyList);
    Put(kMark);
    LY_RETURN_IF_ERROR(PutValues(sequence.items));
    Put(is_list ? kAppends : kTuple);
    return absl::OkStatus();
  }

  absl::Status PutDictionary(const PyDict& dictionary) {
    Put(kEmptyDict);
    Put(kMark);
    for (const auto& [key, value] : dictionary) {
      LY_RETURN_IF_ERROR(PutValue(key));
      if (const absl::Status status = PutValue(value); !status.ok())
        return About(key.Repr(), status);
    }
    Put(kSetItems);
    return absl::OkStatus();
  }

  absl::Status PutObject(const PyObject& object) {
    if (object.kind == PyObject::Kind::kStandIn) {
      return absl::InvalidArgumentError(absl::StrCat(
          PyValue(object).Repr(), " is not plain data, so it cannot be saved. Remove that entry."));
    }
    PutGlobal(object.name);
    if (object.kind == PyObject::Kind::kConstant) return absl::OkStatus();
    Put(kMark);
    LY_RETURN_IF_ERROR(PutValues(object.arguments));
    EndCall();
    return absl::OkStatus();
  }

  absl::Status PutValue(const PyValue& value) {
    if (const auto* sequence = value.As<PySequence>()) return PutSequence(*sequence);
    if (const auto* dictionary = value.As<PyDict>()) return PutDictionary(*dictionary);
    if (const auto* object = value.As<PyObject>()) return PutObject(*object);
    if (const auto* data = value.As<PyBytes>()) {
      return PutObject(
          {PyObject::Kind::kCall, "_codecs.encode", {DecodeLatin1(data->bytes), "latin1"}});
    }
    if (const auto* tensor = value.As<Tensor>()) {
      PutTensor(*tensor);
    } else if (const auto* text = value.As<std::string>()) {
      PutText(*text);
    } else if (const auto* integer = value.As<int64_t>()) {
      PutInteger(*integer);
    } else if (const auto* big = value.As<PyBigInt>()) {
      PutCounted(kLong1, 1, big->bytes);
    } else if (const auto* number = value.As<double>()) {
      Put(kBinFloat, __builtin_bswap64(std::bit_cast<uint64_t>(*number)), 8);
    } else if (const auto* flag = value.As<bool>()) {
      Put(*flag ? kNewTrue : kNewFalse);
    } else {
      Put(kNone);
    }
    return absl::OkStatus();
  }

  Pickled result_;
  std::map<std::tuple<const std::byte*, int64_t, DType>, size_t> storage_keys_;
};

}  // namespace

absl::StatusOr<Pickled> WritePickle(const PyValue& value) { return Pickler().Run(value); }

}  // namespace libreyolo
