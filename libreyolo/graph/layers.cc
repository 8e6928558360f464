#include "libreyolo/graph/layers.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace libreyolo::graph {
namespace {

Value AsModule(const Scope& scope, std::string kind, Value result) {
  scope.DeclareModule(std::move(kind));
  return result.Named(scope.name());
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

void Scope::DeclareModule(std::string kind) const {
  graph_->declarations_->modules.push_back({name_, std::move(kind)});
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
  graph_->declarations_->parameters.push_back(
      {std::move(place.name_), std::move(shape), initializer, role, std::move(place.aliases_)});
  return value;
}

Value Conv(const Scope& scope, Value x, int channels, const ConvLayerOptions& options) {
  const Shape shape = {channels, x.channels() / options.groups, options.size, options.size};
  const float bound = 1 / std::sqrt(static_cast<float>(shape[1] * shape[2] * shape[3]));
  const Initializer random = {-bound, bound};
  const Value weights = scope.DeclareParameter("weight", shape, random);
  std::optional<Value> bias;
  if (options.bias) {
    bias = scope.DeclareParameter(
        "bias", {channels},
        options.initial_bias ? Initializer::Constant(*options.initial_bias) : random);
  }
  const ConvOptions geometry = {
      .stride = options.stride, .padding = options.size / 2, .groups = options.groups};
  return AsModule(scope, "Conv2d", Conv(x, weights, bias, geometry));
}

Value BatchNorm(const Scope& scope, Value x, BatchNormOptions options) {
  using enum Parameter::Role;
  const Shape shape = {x.channels()};
  const Initializer zero = Initializer::Constant(0), one = Initializer::Constant(1);
  const Value weight = scope.DeclareParameter("weight", shape, one);
  const Value bias = scope.DeclareParameter("bias", shape, zero);
  const Value mean = scope.DeclareParameter("running_mean", shape, zero, kBuffer);
  const Value variance = scope.DeclareParameter("running_var", shape, one, kVariance);
  scope.DeclareParameter("num_batches_tracked", {}, zero, kCounter);
  options.training = scope.training();
  return AsModule(scope, "BatchNorm2d", BatchNorm(x, weight, bias, mean, variance, options));
}

Value MaxPool(const Scope& scope, Value x, PoolOptions options) {
  return AsModule(scope, "MaxPool2d", MaxPool(x, options));
}

Value Upsample(const Scope& scope, Value x, int factor) {
  return AsModule(scope, "Upsample", Upsample(x, factor));
}

Value Silu(const Scope& scope, Value x) { return AsModule(scope, "SiLU", Silu(x)); }

}  // namespace libreyolo::graph
