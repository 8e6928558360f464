// Dense arrays in host memory, and the named collections of them that hold a model's weights.
#ifndef LIBREYOLO_BASE_TENSOR_H_
#define LIBREYOLO_BASE_TENSOR_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace libreyolo {

enum class DType {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kFloat8E4M3,
  kFloat8E5M2,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
  kComplex64,
  kComplex128,
};

int64_t ElementSize(DType dtype);
// PyTorch's name, such as "float32".
std::string_view DTypeName(DType dtype);
// Nothing if no type has that name.
std::optional<DType> DTypeNamed(std::string_view name);
// True for the real floating-point types.
bool IsFloat(DType dtype);

// The nearest bfloat16, ties to even.
inline uint16_t BFloat16Bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

using Shape = std::vector<int64_t>;

int64_t ElementCount(std::span<const int64_t> shape);
// Such as "[16, 3, 3, 3]".
std::string ShapeText(std::span<const int64_t> shape);

// What a deferred tensor throws if its file no longer gives it.
struct Unreadable : std::runtime_error {
  using runtime_error::runtime_error;
};

// A contiguous row-major array. Copies share their memory.
class Tensor {
 public:
  Tensor() = default;
  // Shares `data`, which must be aligned for `dtype` and hold the whole shape.
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data)
      : dtype_(dtype), shape_(std::move(shape)), data_(std::move(data)) {}

  // Aligned to a cache line. Throws std::bad_alloc, as containers do.
  static Tensor Uninitialized(DType dtype, Shape shape);
  static Tensor Zeros(DType dtype, Shape shape);
  static Tensor FromFloats(Shape shape, std::span<const float> values);
  // One that stays in its file. Rows and ToFloat32 read it each time; bytes and floats keep it.
  using Fetch = std::function<void(int64_t offset, std::span<std::byte> destination)>;
  static Tensor Deferred(DType dtype, Shape shape, Fetch fetch);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return ElementCount(shape_); }
  std::span<std::byte> bytes() const;
  // Requires kFloat32.
  std::span<float> floats() const;

  // The same memory under another shape with as many elements.
  Tensor Reshaped(Shape shape) const;
  // A part along the first axis. Shares the memory, if there is any.
  Tensor Rows(int64_t begin, int64_t count) const;
  // Requires IsFloat(dtype()) or kInt64. Shares the memory of a tensor that is kFloat32 already.
  Tensor ToFloat32() const;

  // Rounds to kFloat16 or kBFloat16, ties to even. Requires IsFloat(dtype()).
  Tensor Narrowed(DType dtype) const;

 private:
  DType dtype_ = DType::kFloat32;
  Shape shape_ = {0};
  std::shared_ptr<std::byte> data_;
  struct Source;
  std::shared_ptr<Source> source_;
};

// Tensors by name, in the order in which they were added.
class StateDict {
 public:
  using Entry = std::pair<std::string, Tensor>;

  // Replaces a tensor of the same name in its place.
  void Set(std::string_view name, Tensor tensor);
  // Null if absent.
  const Tensor* Find(std::string_view name) const;

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> positions_;
};

bool AllFinite(std::span<const float> values);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_TENSOR_H_
