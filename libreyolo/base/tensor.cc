#include "libreyolo/base/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <new>

#include <mutex>
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace libreyolo {
namespace {

constexpr std::align_val_t kCacheLine{64};

// In the order of DType.
constexpr struct {
  std::string_view name;
  int size;
} kDTypes[] = {
    {"float32", 4},     {"float64", 8},     {"float16", 2}, {"bfloat16", 2}, {"float8_e4m3fn", 1},
    {"float8_e5m2", 1}, {"int8", 1},        {"int16", 2},   {"int32", 4},    {"int64", 8},
    {"uint8", 1},       {"uint16", 2},      {"uint32", 4},  {"uint64", 8},   {"bool", 1},
    {"complex64", 8},   {"complex128", 16},
};

float FromFloat16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFu;
  float value;
  if (magnitude >= 0x7C00) {
    value = std::bit_cast<float>(magnitude << 13 | 0x7F800000u);
  } else if (magnitude >= 0x0400) {
    value = std::bit_cast<float>((magnitude << 13) + ((127u - 15u) << 23));
  } else {
    value = static_cast<float>(magnitude) * 0x1p-24f;
  }
  return bits & 0x8000 ? -value : value;
}

uint16_t Float16Bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFF, sign = bits >> 16 & 0x8000;
  if (magnitude >= 0x47800000) return sign | (magnitude > 0x7F800000 ? 0x7E00 : 0x7C00);
  if (magnitude < 0x38800000)
    return sign | static_cast<uint32_t>(std::rint(std::abs(value) * 0x1p24f));
  return sign | (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
}

float FromFloat8E4M3(uint8_t bits) {
  if ((bits & 0x7F) == 0x7F) return std::numeric_limits<float>::quiet_NaN();
  // Placed in a float16, the bits read as the value over 2^8, subnormals included.
  return FromFloat16(static_cast<uint16_t>((bits & 0x80) << 8 | (bits & 0x7F) << 7)) * 256;
}

template <class From, class Convert>
Tensor Converted(const Tensor& source, Convert convert) {
  Tensor result = Tensor::Uninitialized(DType::kFloat32, source.shape());
  const auto* from = reinterpret_cast<const From*>(source.bytes().data());
  std::transform(from, from + source.size(), result.floats().begin(), convert);
  return result;
}

}  // namespace

int64_t ElementSize(DType dtype) { return kDTypes[static_cast<int>(dtype)].size; }

std::string_view DTypeName(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::kComplex128); ++i) {
    if (DTypeName(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

bool IsFloat(DType dtype) { return dtype <= DType::kFloat8E5M2; }

int64_t ElementCount(std::span<const int64_t> shape) {
  uint64_t count = 1;  // The other sides of an empty tensor may overflow harmlessly.
  for (const int64_t side : shape) count *= side;
  return static_cast<int64_t>(count);
}

std::string ShapeText(std::span<const int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

Tensor Tensor::Uninitialized(DType dtype, Shape shape) {
  const size_t bytes = ElementCount(shape) * ElementSize(dtype);
  std::shared_ptr<std::byte> data(static_cast<std::byte*>(::operator new(bytes, kCacheLine)),
                                  [](std::byte* block) { ::operator delete(block, kCacheLine); });
  return Tensor(dtype, std::move(shape), std::move(data));
}

Tensor Tensor::Zeros(DType dtype, Shape shape) {
  Tensor tensor = Uninitialized(dtype, std::move(shape));
  std::ranges::fill(tensor.bytes(), std::byte{0});
  return tensor;
}

Tensor Tensor::FromFloats(Shape shape, std::span<const float> values) {
  ABSL_CHECK_EQ(ElementCount(shape), std::ssize(values));
  Tensor tensor = Uninitialized(DType::kFloat32, std::move(shape));
  std::ranges::copy(values, tensor.floats().begin());
  return tensor;
}

struct Tensor::Source {
  Fetch fetch;
  std::mutex keeping;
  Tensor kept;
};

Tensor Tensor::Deferred(DType dtype, Shape shape, Fetch fetch) {
  Tensor tensor(dtype, std::move(shape), nullptr);
  tensor.source_ = std::make_shared<Source>();
  tensor.source_->fetch = std::move(fetch);
  return tensor;
}

Tensor Tensor::Rows(int64_t begin, int64_t count) const {
  ABSL_CHECK(begin >= 0 && count >= 0 && begin + count <= shape_.at(0));
  const int64_t offset = begin * ElementCount(std::span(shape_).subspan(1)) * ElementSize(dtype_);
  Shape shape = shape_;
  shape[0] = count;
  if (!source_) return Tensor(dtype_, shape, {data_, data_.get() + offset});
  Tensor rows = Uninitialized(dtype_, shape);
  source_->fetch(offset, rows.bytes());
  return rows;
}

std::span<std::byte> Tensor::bytes() const {
  if (!source_) return {data_.get(), static_cast<size_t>(size() * ElementSize(dtype_))};
  const std::lock_guard lock(source_->keeping);
  if (!source_->kept.data_) source_->kept = Rows(0, shape_[0]);
  return source_->kept.bytes();
}

std::span<float> Tensor::floats() const {
  ABSL_CHECK(dtype_ == DType::kFloat32);
  return {reinterpret_cast<float*>(bytes().data()), static_cast<size_t>(size())};
}

Tensor Tensor::Reshaped(Shape shape) const {
  ABSL_CHECK_EQ(ElementCount(shape), size());
  Tensor reshaped = *this;
  reshaped.shape_ = std::move(shape);
  return reshaped;
}

Tensor Tensor::Narrowed(DType dtype) const {
  const Tensor wide = ToFloat32(), narrow = Uninitialized(dtype, shape_);
  auto* to = reinterpret_cast<uint16_t*>(narrow.data_.get());
  for (const float value : wide.floats()) {
    *to++ = dtype == DType::kFloat16 ? Float16Bits(value) : BFloat16Bits(value);
  }
  return narrow;
}

Tensor Tensor::ToFloat32() const {
  if (source_) return Rows(0, shape_[0]).ToFloat32();
  switch (dtype_) {
    case DType::kFloat64:
      return Converted<double>(*this, [](double value) { return static_cast<float>(value); });
    case DType::kInt64:
      return Converted<int64_t>(*this, [](int64_t value) { return static_cast<float>(value); });
    case DType::kFloat16:
      return Converted<uint16_t>(*this, FromFloat16);
    case DType::kBFloat16:
      return Converted<uint16_t>(*this, [](uint32_t b) { return std::bit_cast<float>(b << 16); });
    case DType::kFloat8E4M3:
      return Converted<uint8_t>(*this, FromFloat8E4M3);
    case DType::kFloat8E5M2:
      return Converted<uint8_t>(*this, [](uint16_t bits) { return FromFloat16(bits << 8); });
    default:
      ABSL_CHECK(dtype_ == DType::kFloat32) << DTypeName(dtype_);
      return *this;
  }
}

void StateDict::Set(std::string_view name, Tensor tensor) {
  const auto [position, added] = positions_.emplace(name, entries_.size());
  if (added) entries_.emplace_back(name, Tensor());
  entries_[position->second].second = std::move(tensor);
}

const Tensor* StateDict::Find(std::string_view name) const {
  const auto position = positions_.find(name);
  return position == positions_.end() ? nullptr : &entries_[position->second].second;
}

bool AllFinite(std::span<const float> values) {
  // Every weight passes through here. A loop of a fixed length with no early exit is vectorized.
  constexpr int kBlock = 64;
  for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
    int finite = 0;
    for (int i = 0; i < kBlock; ++i) finite += std::isfinite(values[i]);
    if (finite != kBlock) return false;
  }
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace libreyolo
