#include "libreyolo/checkpoint/torch_types.h"

#include <utility>

#include "absl/strings/strip.h"

namespace libreyolo {
namespace {

constexpr std::pair<DType, std::string_view> kStorageClasses[] = {
    {DType::kFloat32, "torch.FloatStorage"},
    {DType::kFloat64, "torch.DoubleStorage"},
    {DType::kFloat16, "torch.HalfStorage"},
    {DType::kBFloat16, "torch.BFloat16Storage"},
    {DType::kInt8, "torch.CharStorage"},
    {DType::kInt16, "torch.ShortStorage"},
    {DType::kInt32, "torch.IntStorage"},
    {DType::kInt64, "torch.LongStorage"},
    {DType::kUInt8, "torch.ByteStorage"},
    {DType::kBool, "torch.BoolStorage"},
    {DType::kComplex64, "torch.ComplexFloatStorage"},
    {DType::kComplex128, "torch.ComplexDoubleStorage"},
    {DType::kFloat8E4M3, kUntypedStorage},
    {DType::kFloat8E5M2, kUntypedStorage},
    {DType::kUInt16, kUntypedStorage},
    {DType::kUInt32, kUntypedStorage},
    {DType::kUInt64, kUntypedStorage},
};

}  // namespace

std::string_view StorageClass(DType dtype) {
  for (const auto& [known, name] : kStorageClasses) {
    if (known == dtype) return name;
  }
  return kUntypedStorage;
}

std::optional<DType> DTypeOfStorageClass(std::string_view name) {
  if (name == kUntypedStorage) return DType::kUInt8;
  for (const auto& [dtype, known] : kStorageClasses) {
    if (known == name) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeOfConstant(std::string_view name) {
  if (!absl::ConsumePrefix(&name, "torch.")) return std::nullopt;
  for (const auto& [dtype, storage_class] : kStorageClasses) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace libreyolo
