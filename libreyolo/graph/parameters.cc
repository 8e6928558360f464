#include "libreyolo/graph/parameters.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"

namespace libreyolo::graph {
namespace {

using Role = Parameter::Role;

const Tensor* Find(const Parameter& parameter, const StateDict& stored) {
  const Tensor* tensor = stored.Find(parameter.name);
  for (const std::string& alias : parameter.aliases) {
    if (!tensor) tensor = stored.Find(alias);
  }
  return tensor;
}

void Store(const Parameter& parameter, const Tensor& tensor, StateDict& values) {
  values.Set(parameter.name, tensor);
  for (const std::string& alias : parameter.aliases) values.Set(alias, tensor);
}

absl::Status Check(const Parameter& parameter, const Tensor* tensor) {
  const auto refuse = [&](const auto&... cause) {
    return absl::InvalidArgumentError(absl::StrCat("tensor \"", parameter.name, "\" ", cause...));
  };
  if (parameter.role == Role::kCounter) return absl::OkStatus();
  if (!tensor) return refuse("is missing. The file is incomplete, or it holds another model.");
  if (tensor->shape() != parameter.shape) {
    return refuse("has shape ", ShapeText(tensor->shape()), ", but this model needs ",
                  ShapeText(parameter.shape), ". Check the file's \"size\" and \"nc\".");
  }
  // PyTorch keeps a frozen constant that was typed without a decimal point as an integer.
  if (parameter.role == Role::kFrozen && tensor->dtype() == DType::kInt64) return absl::OkStatus();
  if (!IsFloat(tensor->dtype())) {
    return refuse("is ", DTypeName(tensor->dtype()), ". Use the floating-point checkpoint.");
  }
  constexpr int64_t kPiece = 1 << 16;  // It may be deferred, and large.
  const Tensor flat = tensor->Reshaped({tensor->size()});
  for (int64_t begin = 0; begin < flat.size(); begin += kPiece) {
    const Tensor floats = flat.Rows(begin, std::min(kPiece, flat.size() - begin)).ToFloat32();
    if (!AllFinite(floats.floats()))
      return refuse(
          "holds NaN or infinity. Training may have diverged; use an earlier checkpoint.");
    if (parameter.role == Role::kVariance && std::ranges::min(floats.floats()) < 0)
      return refuse("holds a negative variance. The file is damaged; obtain it again.");
  }
  return absl::OkStatus();
}

Tensor Initialize(const Parameter& parameter, std::mt19937& random) {
  if (parameter.role == Role::kCounter) return Tensor::Zeros(DType::kInt64, parameter.shape);
  const auto& [low, high, values] = parameter.initializer;
  if (!values.empty()) return Tensor::FromFloats(parameter.shape, values);
  Tensor tensor = Tensor::Uninitialized(DType::kFloat32, parameter.shape);
  // Not std::uniform_real_distribution, whose values differ between standard libraries.
  for (float& value : tensor.floats()) {
    value = low + (high - low) * (static_cast<float>(random() >> 8) * 0x1p-24f);
  }
  return tensor;
}

}  // namespace

absl::StatusOr<StateDict> LoadParameters(const Declarations& declarations,
                                         const StateDict& stored) {
  StateDict values;
  for (const Parameter& parameter : declarations.parameters) {
    const Tensor* tensor = Find(parameter, stored);
    LY_RETURN_IF_ERROR(Check(parameter, tensor));
    if (tensor) Store(parameter, *tensor, values);
  }
  return values;
}

StateDict InitializeParameters(const Declarations& declarations, uint32_t seed) {
  return TransferParameters(declarations, {}, seed);
}

StateDict TransferParameters(const Declarations& declarations, const StateDict& stored,
                             uint32_t seed) {
  std::mt19937 random(seed);
  StateDict values;
  for (const Parameter& parameter : declarations.parameters) {
    const Tensor* tensor = Find(parameter, stored);
    const bool fits = tensor && tensor->shape() == parameter.shape;
    Store(parameter, fits ? *tensor : Initialize(parameter, random), values);
  }
  return values;
}

ParameterCounts CountParameters(const Declarations& declarations) {
  ParameterCounts counts;
  for (const Parameter& parameter : declarations.parameters) {
    if (parameter.role == Role::kTrained) counts.trained += ElementCount(parameter.shape);
    if (parameter.role == Role::kFrozen) counts.frozen += ElementCount(parameter.shape);
  }
  return counts;
}

}  // namespace libreyolo::graph
