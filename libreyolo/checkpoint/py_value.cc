#include "libreyolo/checkpoint/py_value.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/text.h"

namespace libreyolo {
namespace {

const PyValue& None() {
  static const auto* const none = new PyValue();
  return *none;
}

bool IsKey(const PyValue& value, std::string_view key) {
  const auto* text = value.As<std::string>();
  return text != nullptr && *text == key;
}

std::string FloatRepr(double value) {
  if (std::isnan(value)) return "nan";
  const bool fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  char digits[32];
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits, std::to_chars(digits, std::end(digits), value, format).ptr);
  return fixed && !absl::StrContains(text, '.') ? text + ".0" : text;
}

std::string BigIntRepr(std::string bytes) {
  const bool negative = static_cast<int8_t>(bytes.back()) < 0;
  int carry = 1;
  for (size_t i = 0; negative && i < bytes.size(); ++i, carry >>= 8) {
    carry += static_cast<uint8_t>(~bytes[i]);
    bytes[i] = static_cast<char>(carry);
  }
  std::string reversed;
  do {
    int remainder = 0;
    for (size_t i = bytes.size(); i-- > 0; remainder %= 10) {
      remainder = remainder << 8 | static_cast<uint8_t>(bytes[i]);
      bytes[i] = static_cast<char>(remainder / 10);
    }
    reversed += static_cast<char>('0' + remainder);
  } while (bytes.find_first_not_of('\0') != std::string::npos);
  if (negative) reversed += '-';
  return {reversed.rbegin(), reversed.rend()};
}

std::string StringRepr(std::string_view text) {
  const std::string quote =
      absl::StrContains(text, '\'') && !absl::StrContains(text, '"') ? "\"" : "'";
  const std::string escaped = absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {quote, "\\" + quote}, {"\n", "\\n"}, {"\r", "\\r"}, {"\t", "\\t"}});
  return absl::StrCat(quote, Printable(escaped), quote);
}

std::string JoinedRepr(const std::vector<PyValue>& items) {
  return absl::StrJoin(items, ", ",
                       [](std::string* out, const PyValue& item) { *out += item.Repr(); });
}

std::string SequenceRepr(const PySequence& sequence) {
  const std::string items = JoinedRepr(sequence.items);
  if (sequence.kind == PySequence::Kind::kList) return absl::StrCat("[", items, "]");
  if (sequence.kind == PySequence::Kind::kTuple) {
    return absl::StrCat("(", items, sequence.items.size() == 1 ? ",)" : ")");
  }
  return items.empty() ? "set()" : absl::StrCat("{", items, "}");
}

std::string ObjectRepr(const PyObject& object) {
  const std::string name = Printable(object.name);
  if (object.kind == PyObject::Kind::kConstant) return name;
  if (object.kind == PyObject::Kind::kStandIn) return absl::StrCat("<", name, ">");
  return absl::StrCat(name, "(", JoinedRepr(object.arguments), ")");
}

}  // namespace

PyValue::PyValue(Tensor value) : value_(std::make_shared<const Tensor>(std::move(value))) {}
PyValue::PyValue(PySequence value) : value_(std::make_shared<const PySequence>(std::move(value))) {}
PyValue::PyValue(PyDict value) : value_(std::make_shared<const PyDict>(std::move(value))) {}
PyValue::PyValue(PyObject value) : value_(std::make_shared<const PyObject>(std::move(value))) {}

const PyValue& PyValue::operator[](std::string_view key) const {
  const auto* dictionary = As<PyDict>();
  return dictionary ? (*dictionary)[key] : None();
}

std::string PyValue::Repr() const {
  if (const auto* flag = As<bool>()) return *flag ? "True" : "False";
  if (const auto* number = As<int64_t>()) return absl::StrCat(*number);
  if (const auto* number = As<PyBigInt>()) return BigIntRepr(number->bytes);
  if (const auto* number = As<double>()) return FloatRepr(*number);
  if (const auto* text = As<std::string>()) return StringRepr(*text);
  if (const auto* data = As<PyBytes>()) {
    return absl::StrCat("b'", absl::CHexEscape(data->bytes), "'");
  }
  if (const auto* tensor = As<Tensor>()) {
    return absl::StrCat("<", DTypeName(tensor->dtype()), " tensor ", ShapeText(tensor->shape()),
                        ">");
  }
  if (const auto* sequence = As<PySequence>()) return SequenceRepr(*sequence);
  if (const auto* object = As<PyObject>()) return ObjectRepr(*object);
  if (const auto* dictionary = As<PyDict>()) {
    const auto show = [](std::string* out, const PyDict::Entry& entry) {
      absl::StrAppend(out, entry.first.Repr(), ": ", entry.second.Repr());
    };
    return absl::StrCat("{", absl::StrJoin(*dictionary, ", ", show), "}");
  }
  return "None";
}

std::string PyValue::Str() const {
  const auto* text = As<std::string>();
  return text ? *text : Repr();
}

const PyValue* PyDict::Find(std::string_view key) const {
  // From the back: if a file repeats a key, Python keeps the last value.
  const auto entry = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [key](const Entry& each) { return IsKey(each.first, key); });
  return entry == entries_.rend() ? nullptr : &entry->second;
}

const PyValue& PyDict::operator[](std::string_view key) const {
  const PyValue* value = Find(key);
  return value ? *value : None();
}

std::string PyDict::GetString(std::string_view key, std::string_view fallback) const {
  const auto* text = (*this)[key].As<std::string>();
  return text ? *text : std::string(fallback);
}

void PyDict::Set(std::string_view key, PyValue value) {
  if (Find(key) == nullptr) return Append(key, std::move(value));
  for (Entry& entry : entries_) {
    if (IsKey(entry.first, key)) entry.second = value;
  }
}

void PyDict::Append(PyValue key, PyValue value) {
  entries_.emplace_back(std::move(key), std::move(value));
}

PyDict ToPyDict(const StateDict& tensors) {
  PyDict dictionary;
  for (const auto& [name, tensor] : tensors) dictionary.Append(name, tensor);
  return dictionary;
}

StateDict TensorsOf(const PyDict& dictionary) {
  StateDict tensors;
  for (const auto& [key, value] : dictionary) {
    const auto* name = key.As<std::string>();
    const auto* tensor = value.As<Tensor>();
    if (name && tensor) tensors.Set(*name, *tensor);
  }
  return tensors;
}

}  // namespace libreyolo
