#include "libreyolo/base/io/npy.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "re2/re2.h"

namespace libreyolo {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kMaxNpyBytes = int64_t{8} << 30;

using NpyType = std::pair<std::string_view, DType>;
constexpr NpyType kNpyTypes[] = {
    {"f4", DType::kFloat32}, {"f8", DType::kFloat64}, {"f2", DType::kFloat16},
    {"i1", DType::kInt8},    {"i2", DType::kInt16},   {"i4", DType::kInt32},
    {"i8", DType::kInt64},   {"u1", DType::kUInt8},   {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},  {"u8", DType::kUInt64},  {"b1", DType::kBool}};

// NumPy saves a transposed array with its first axis innermost.
void CopyColumnMajor(std::string_view from, const Tensor& to) {
  const int64_t size = ElementSize(to.dtype()), count = to.size();
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = 0, rest = i;
    for (const int64_t side : to.shape()) {
      place = place * side + rest % side;
      rest /= side;
    }
    std::memcpy(to.bytes().data() + place * size, from.data() + i * size, size);
  }
}

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes) {
  const absl::Status damaged = Invalid("it is not a whole .npy file. Write it with numpy.save.");
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < 12) return damaged;
  const size_t start = bytes[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, start - 8);
  if (length > bytes.size() - start) return damaged;
  const std::string_view header = bytes.substr(start, length), data = bytes.substr(start + length);
  std::string order, code, fortran, sides;
  if (!RE2::PartialMatch(header, R"('fortran_order': *(\w+))", &fortran) ||
      !RE2::PartialMatch(header, R"('shape': *\(([\d, ]*)\))", &sides))
    return damaged;
  RE2::PartialMatch(header, R"('descr': *'([<>|=])(\w+)')", &order, &code);
  const NpyType* type = std::ranges::find(kNpyTypes, code, &NpyType::first);
  if (type == std::end(kNpyTypes) || order == ">")
    return Invalid("its elements are not plain little-endian numbers. Convert them with astype.");
  Shape shape;
  auto needed = static_cast<double>(ElementSize(type->second));
  for (const std::string_view side : absl::StrSplit(sides, ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(side, &shape.emplace_back()) || shape.size() > 32) return damaged;
    needed *= static_cast<double>(std::max<int64_t>(shape.back(), 1));
  }
  if (needed > kMaxNpyBytes || ElementCount(shape) * ElementSize(type->second) != std::ssize(data))
    return damaged;
  Tensor tensor = Tensor::Uninitialized(type->second, shape);
  if (fortran == "True") {
    CopyColumnMajor(data, tensor);
  } else {
    std::ranges::copy(std::as_bytes(std::span(data)), tensor.bytes().begin());
  }
  return tensor;
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxNpyBytes));
  return About(path.string(), ParseNpy(bytes));
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  const NpyType* type = std::ranges::find(kNpyTypes, tensor.dtype(), &NpyType::second);
  if (type == std::end(kNpyTypes)) return WriteNpy(path, tensor.ToFloat32());
  std::string header =
      absl::StrCat("{'descr': '", ElementSize(type->second) == 1 ? "|" : "<", type->first,
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
                   tensor.shape().size() == 1 ? ",), }" : "), }");
  // Format 1.0 has ten bytes before the header, and starts the elements at a multiple of 64.
  header.resize((header.size() + 10) / 64 * 64 + 53, ' ');
  header += '\n';
  const char start[] = {1, 0, static_cast<char>(header.size()),
                        static_cast<char>(header.size() >> 8)};
  return WriteFile(
      path, absl::StrCat(kNpyMagic, std::string_view(start, 4), header,
                         std::string_view(reinterpret_cast<const char*>(tensor.bytes().data()),
                                          tensor.bytes().size())));
}

}  // namespace libreyolo
