// Python's plain data, which is all that a checkpoint may hold.
#ifndef LIBREYOLO_CHECKPOINT_PY_VALUE_H_
#define LIBREYOLO_CHECKPOINT_PY_VALUE_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "libreyolo/base/tensor.h"

namespace libreyolo {

class PyDict;
struct PySequence;
struct PyObject;

struct PyBytes {
  std::string bytes;
};

// An integer beyond 64 bits, as random generators keep: little-endian, two's complement.
struct PyBigInt {
  std::string bytes;
};

// An immutable value. Copies share containers and tensors.
class PyValue {
 public:
  PyValue() = default;  // None.
  PyValue(bool value) : value_(value) {}
  PyValue(std::integral auto value) : value_(static_cast<int64_t>(value)) {}
  PyValue(double value) : value_(value) {}
  PyValue(std::string value) : value_(std::move(value)) {}
  PyValue(std::string_view value) : value_(std::string(value)) {}
  PyValue(const char* value) : value_(std::string(value)) {}
  PyValue(PyBytes value) : value_(std::move(value)) {}
  PyValue(PyBigInt value) : value_(std::move(value)) {}
  PyValue(Tensor value);
  PyValue(PySequence value);
  PyValue(PyDict value);
  PyValue(PyObject value);
  // For readers, which fill a tensor in after they have checked everything else.
  explicit PyValue(std::shared_ptr<const Tensor> value) : value_(std::move(value)) {}

  bool is_none() const { return std::holds_alternative<std::monostate>(value_); }

  // Null unless the value is exactly a T: bool, int64_t, double, std::string, Tensor or a Py type.
  template <class T>
  const T* As() const {
    if constexpr (std::is_constructible_v<Variant, std::in_place_type_t<T>>) {
      return std::get_if<T>(&value_);
    } else {
      const auto* shared = std::get_if<std::shared_ptr<const T>>(&value_);
      return shared ? shared->get() : nullptr;
    }
  }

  // The value under `key`. None if there is none, or if this is no dictionary.
  const PyValue& operator[](std::string_view key) const;

  // Python's repr(), with a tensor shown by its type and shape.
  std::string Repr() const;
  // Python's str().
  std::string Str() const;

 private:
  using Variant =
      std::variant<std::monostate, bool, int64_t, double, std::string, PyBytes, PyBigInt,
                   std::shared_ptr<const Tensor>, std::shared_ptr<const PySequence>,
                   std::shared_ptr<const PyDict>, std::shared_ptr<const PyObject>>;
  Variant value_;
};

struct PySequence {
  enum class Kind { kList, kTuple, kSet };

  std::vector<PyValue> items;
  Kind kind = Kind::kList;
};

// Entries in order. Look-ups by key take time linear in the size.
class PyDict {
 public:
  using Entry = std::pair<PyValue, PyValue>;

  PyDict() = default;
  PyDict(std::initializer_list<Entry> entries) : entries_(entries) {}

  // Null if absent.
  const PyValue* Find(std::string_view key) const;
  // None if absent.
  const PyValue& operator[](std::string_view key) const;
  // The string under `key`, or `fallback` if there is none.
  std::string GetString(std::string_view key, std::string_view fallback = "") const;

  // Replaces the value of the same key in its place.
  void Set(std::string_view key, PyValue value);
  // For a key that is known to be new.
  void Append(PyValue key, PyValue value);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

// Any other value, kept as its name and never run.
struct PyObject {
  enum class Kind {
    kConstant,  // Such as torch.float32.
    kCall,      // Such as torch.device("cpu").
    kStandIn,   // In the place of something that is not plain data. It cannot be saved.
  };

  Kind kind = Kind::kStandIn;
  std::string name;  // With its module.
  std::vector<PyValue> arguments;
};

PyDict ToPyDict(const StateDict& tensors);
// The entries that map a string to a tensor.
StateDict TensorsOf(const PyDict& dictionary);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_PY_VALUE_H_
