#include "libreyolo/graph/layers.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace libreyolo::graph {
namespace {

Value AsModule(const Scope& scope, std::string_view kind, Value result) {
  scope.DeclareModule(kind);
  return result.Named(scope.name());
}

// Declares "weight" and perhaps "bias", which start as in PyTorch.
std::pair<Value, std::optional<Value>> DeclareWeights(const Scope& scope, const Shape& shape,
                                                      bool has_bias,
                                                      std::optional<float> initial_bias) {
  const float bound =
      std::sqrt(static_cast<float>(shape[0]) / static_cast<float>(ElementCount(shape)));
  const Initializer random = {-bound, bound};
  const Value weights = scope.DeclareParameter("weight", shape, random);
  if (!has_bias) return {weights, std::nullopt};
  return {weights,
          scope.DeclareParameter("bias", {shape[0]},
                                 initial_bias ? Initializer::Constant(*initial_bias) : random)};
}

}  // namespace

Scope Scope::operator/(std::string_view child) const {
  Scope scope = *this;
  absl::StrAppend(&scope.name_, name_.empty() ? "" : ".", child);
  for (std::string& alias : scope.aliases_) absl::StrAppend(&alias, ".", child);
  return scope;
}

Scope Scope::operator/(int child) const { return *this / absl::StrCat(child); }

Scope Scope::TiedTo(const Scope& other) const {
  Scope scope = *this;
  scope.aliases_.push_back(other.name_);
  return scope;
}

Scope Scope::Again(bool again) const {
  Scope scope = *this;
  scope.again_ |= again;
  return scope;
}

Scope Scope::Frozen(bool frozen) const {
  Scope scope = *this;
  scope.frozen_ |= frozen;
  return scope;
}

void Scope::DeclareModule(std::string_view kind) const {
  if (!again_) graph_->declarations_->modules.push_back({name_, std::string(kind)});
}

Value Scope::DeclareParameter(std::string_view name, Shape shape, Initializer initializer,
                              Parameter::Role role) const {
  Scope place = *this / name;
  const Value value = graph_->Add({
      .op = Op::kParameter,
      .dims = Dims(shape.begin(), shape.end()),
      .name = place.name_,
      .dtype = role == Parameter::Role::kCounter ? DType::kInt64 : DType::kFloat32,
  });
  if (again_) return value;
  if (frozen_ && role == Parameter::Role::kTrained) role = Parameter::Role::kFrozen;
  graph_->declarations_->parameters.push_back({std::move(place.name_), std::move(shape),
                                               std::move(initializer), role,
                                               std::move(place.aliases_)});
  return value;
}

Value Conv(const Scope& scope, Value x, int channels, const ConvLayerOptions& options) {
  const auto [weights, bias] =
      DeclareWeights(scope, {channels, x.channels() / options.groups, options.size, options.size},
                     options.bias, options.initial_bias);
  const ConvOptions geometry = {
      options.stride, options.padding.value_or((options.size - 1) / 2 * options.dilation),
      options.dilation, options.groups, options.pads_end || options.size % 2 == 0};
  return AsModule(scope, "Conv2d", Conv(x, weights, bias, geometry));
}

Value PatchEmbedding(const Scope& scope, Value x, int channels, int patch) {
  const auto [weights, bias] =
      DeclareWeights(scope, {channels, x.channels(), patch, patch}, true, {});
  return AsModule(scope, "Conv2d", Conv(x, weights, bias, {.stride = patch}));
}

Value Linear(const Scope& scope, Value x, int features, const LinearOptions& options) {
  const auto [weights, bias] =
      DeclareWeights(scope, {features, x.features()}, options.bias, options.initial_bias);
  return AsModule(scope, options.kind, Linear(x, weights, bias));
}

Value Embedding(const Scope& scope, int count, int features) {
  scope.DeclareModule("Embedding");
  const float bound = std::sqrt(3.0f);  // For a variance of 1.
  return scope.DeclareParameter("weight", {count, features}, {-bound, bound});
}

Value BatchNorm(const Scope& scope, Value x, const BatchNormLayerOptions& options,
                std::string_view kind) {
  using enum Parameter::Role;
  const Shape shape = {x.channels()};
  const Initializer zero = Initializer::Constant(0), one = Initializer::Constant(1);
  const Value weight =
      scope.DeclareParameter("weight", shape, one, options.frozen ? kBuffer : kTrained);
  const Value bias =
      scope.DeclareParameter("bias", shape, zero, options.frozen ? kBuffer : kTrained);
  const Value mean = scope.DeclareParameter("running_mean", shape, zero, kBuffer);
  const Value variance = scope.DeclareParameter("running_var", shape, one, kVariance);
  scope.DeclareParameter("num_batches_tracked", {}, zero, kCounter);
  return AsModule(scope, options.frozen ? "FrozenBatchNorm2d" : kind,
                  BatchNorm(x, weight, bias, mean, variance,
                            {options.eps, options.momentum, scope.training() && !options.frozen}));
}

Value LayerNorm(const Scope& scope, Value x, float eps) {
  const Value weight = scope.DeclareParameter("weight", {x.features()}, Initializer::Constant(1));
  return AsModule(scope, "LayerNorm",
                  LayerNorm(x, weight, scope.DeclareParameter("bias", {x.features()}, {}), eps));
}

Value RmsNorm(const Scope& scope, Value x, float eps) {
  return AsModule(
      scope, "RMSNorm",
      RmsNorm(x, scope.DeclareParameter("scale", {x.features()}, Initializer::Constant(1)), eps));
}

Value MaxPool(const Scope& scope, Value x, PoolOptions options) {
  return AsModule(scope, "MaxPool2d", MaxPool(x, options));
}

Value Upsample(const Scope& scope, Value x, int factor) {
  return AsModule(scope, "Upsample", Upsample(x, factor));
}

void DeclareActivation(const Scope& scope, Activation activation) {
  constexpr const char* kKinds[] = {"Identity", "ReLU", "SiLU", "GELU"};
  scope.DeclareModule(kKinds[static_cast<int>(activation)]);
}

Value Activate(Value x, Activation activation) {
  if (activation == Activation::kNone) return x;
  return activation == Activation::kRelu   ? Relu(x)
         : activation == Activation::kSilu ? Silu(x)
                                           : Gelu(x);
}

Value Activate(const Scope& scope, Value x, Activation activation) {
  DeclareActivation(scope, activation);
  return activation == Activation::kNone ? x : Activate(x, activation).Named(scope.name());
}

}  // namespace libreyolo::graph
