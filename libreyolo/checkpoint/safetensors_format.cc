// A safetensors file: the length of a JSON header, the header, then the tensors without gaps.
#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/formats.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/storage.h"
#include "nlohmann/json.hpp"

namespace libreyolo {
namespace {

constexpr std::pair<std::string_view, DType> kDTypes[] = {
    {"F32", DType::kFloat32},   {"F64", DType::kFloat64},        {"F16", DType::kFloat16},
    {"BF16", DType::kBFloat16}, {"F8_E4M3", DType::kFloat8E4M3}, {"F8_E5M2", DType::kFloat8E5M2},
    {"I8", DType::kInt8},       {"I16", DType::kInt16},          {"I32", DType::kInt32},
    {"I64", DType::kInt64},     {"U8", DType::kUInt8},           {"U16", DType::kUInt16},
    {"U32", DType::kUInt32},    {"U64", DType::kUInt64},         {"BOOL", DType::kBool},
    {"C64", DType::kComplex64},
};

struct Record {
  std::string name;
  DType dtype;
  Shape shape;
  int64_t begin, end;
};

absl::StatusOr<std::vector<int64_t>> Integers(const nlohmann::json& list) {
  const auto is_integer = [](const nlohmann::json& item) { return item.is_number_unsigned(); };
  if (list.is_array() && std::all_of(list.begin(), list.end(), is_integer)) {
    return list.get<std::vector<int64_t>>();
  }
  return Malformed("its shape or offsets are not whole numbers");
}

absl::StatusOr<Record> ParseRecord(const std::string& name, nlohmann::json& entry) {
  if (!entry.is_object() || !entry["dtype"].is_string()) return Malformed("it has no type");
  const auto type_name = entry["dtype"].get<std::string>();
  const auto* type = std::ranges::find(kDTypes, type_name, [](const auto& t) { return t.first; });
  if (type == std::end(kDTypes)) {
    return absl::UnimplementedError(absl::StrCat("the element type ", Printable(type_name),
                                                 " is not supported. Save it as F32 or F16."));
  }
  LY_ASSIGN_OR_RETURN(Shape shape, Integers(entry["shape"]));
  LY_ASSIGN_OR_RETURN(const std::vector<int64_t> range, Integers(entry["data_offsets"]));
  LY_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteCount(type->second, shape));
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] || range[1] - range[0] != bytes) {
    return Malformed("its offsets do not match its shape");
  }
  return Record{name, type->second, std::move(shape), range[0], range[1]};
}

// Returns the records in the order of their data.
absl::StatusOr<std::vector<Record>> ParseHeader(const std::string& text) {
  nlohmann::json header = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return Malformed("its safetensors header is not a JSON object");
  std::vector<Record> records;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    LY_ASSIGN_OR_RETURN(records.emplace_back(), About("tensor " + Printable(entry.key()),
                                                      ParseRecord(entry.key(), entry.value())));
  }
  std::ranges::stable_sort(records, {}, [](const Record& r) { return std::tie(r.begin, r.end); });
  return records;
}

}  // namespace

absl::StatusOr<TorchFile> ReadSafetensors(const ByteSource& source, const ReadOptions& options) {
  LY_ASSIGN_OR_RETURN(const std::string length, source.Read(0, 8));
  if (LittleEndian(length) > kMaxHeaderBytes) return OverLimit("bytes of header", kMaxHeaderBytes);
  const auto header_bytes = static_cast<int64_t>(LittleEndian(length));
  LY_ASSIGN_OR_RETURN(const std::string header, source.Read(8, header_bytes));
  LY_ASSIGN_OR_RETURN(const std::vector<Record> records, ParseHeader(header));

  const int64_t start = 8 + header_bytes;
  int64_t end = 0;
  PyDict tensors;
  std::vector<Storage> storages;
  for (const Record& record : records) {
    if (record.begin != std::exchange(end, record.end)) {
      return Malformed(
          absl::StrCat("tensor ", Printable(record.name), " overlaps another, or follows a gap"));
    }
    LY_RETURN_IF_ERROR(source.CheckRange(start, record.end));
    storages.push_back({record.name, record.dtype, record.end - record.begin});
    LY_ASSIGN_OR_RETURN(PyValue tensor, AddView(storages.back(), record.dtype, 0, record.shape,
                                                ContiguousStrides(record.shape)));
    tensors.Append(record.name, std::move(tensor));
  }
  if (start + end != source.size()) return Malformed("it has bytes that belong to no tensor");
  if (const auto file = options.defer && options.defer(tensors) ? source.Duplicate() : nullptr) {
    std::vector<int64_t> begins;
    for (const Record& record : records) begins.push_back(start + record.begin);
    LY_RETURN_IF_ERROR(DeferStorages(
        storages, file,
        [=](size_t index, int64_t offset, std::span<std::byte> destination) {
          return file->ReadInto(begins[index] + offset, destination);
        },
        [](size_t) { return absl::OkStatus(); }));
  }
  if (options.read_elements) {
    LY_RETURN_IF_ERROR(LoadStorages(storages, TensorByteBudget(source.size()),
                                    [&](size_t index, std::span<std::byte> destination) {
                                      return source.ReadInto(start + records[index].begin,
                                                             destination);
                                    }));
  }
  return TorchFile{std::move(tensors)};
}

}  // namespace libreyolo
