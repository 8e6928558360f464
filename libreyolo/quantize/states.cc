#include "libreyolo/quantize/states.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/graph/passes/w8a8.h"
#include "quant/arithmetic.h"
#include "quant/packing.h"

namespace libreyolo::quantize {
namespace {

using quant::Code;
using quant::PackedWeight;

constexpr char kCodes[] = ".weight_packed", kAmax[] = "._q_w_amax", kLow[] = "._q_act_lo",
               kHigh[] = "._q_act_hi", kCalibrated[] = "._q_calibrated",
               kChannelScales[] = "._q_w_scale", kFactors[] = "._q_act_factors",
               kZeroPoint[] = "._q_act_zero";

const char* ScalesKey(Code code) {
  return code == Code::kGroupedInt ? "._q_w_gscale"
         : code == Code::kNvfp4    ? ".weight_block_scale"
         : code == Code::kMxfp4    ? ".weight_block_exp"
                                   : kChannelScales;
}

// A scale for each channel is stored without the axis of blocks.
Tensor StoredScales(const PackedWeight& packed) {
  return packed.quantizer.bits == 8 ? packed.scales.Reshaped({packed.shape[0]}) : packed.scales;
}

bool IsBuffer(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  return last.starts_with("_q_") || last == "weight_packed" || last.starts_with("weight_block_");
}

Tensor One(float value) { return Tensor::FromFloats({1}, {&value, 1}); }

bool IsFinite(const Tensor& tensor) { return AllFinite(tensor.ToFloat32().floats()); }

// With the shape of `like`, and its type unless that is float32, which any float may stand for.
absl::StatusOr<Tensor> Read(const StateDict& tensors, const std::string& name, const Tensor& like) {
  const auto refuse = [&](const auto&... cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("tensor \"", name, "\" ", cause..., ". Quantize the model again."));
  };
  const Tensor* tensor = tensors.Find(name);
  if (!tensor) return refuse("is missing, though the quant manifest calls for it");
  const bool widens = like.dtype() == DType::kFloat32 && IsFloat(tensor->dtype());
  if (tensor->shape() != like.shape() || (tensor->dtype() != like.dtype() && !widens)) {
    return refuse("is ", DTypeName(tensor->dtype()), ShapeText(tensor->shape()),
                  ", but the quant manifest calls for ", DTypeName(like.dtype()),
                  ShapeText(like.shape()));
  }
  if (IsFloat(tensor->dtype()) && !IsFinite(*tensor))
    return refuse("holds a scale or value that is not finite");
  return widens ? tensor->ToFloat32() : *tensor;
}

PackedWeight PackOne(const Module& module, const Tensor& weight, quant::Quantizer quantizer) {
  const Tensor floats = weight.ToFloat32();
  if (module.tensorwise)
    quantizer.scale =
        quant::Floored(quant::Amax(floats.floats().data(), floats.size()) / quant::kLargestE4M3);
  return PackedWeight::Of(floats, quantizer);
}

graph::QuantizedModule Assemble(const quant::Recipe& recipe, PackedWeight weights,
                                std::optional<quant::Range> range) {
  graph::QuantizedModule module = {std::make_shared<const PackedWeight>(std::move(weights))};
  if (const auto input = InputQuantizer(recipe, range))
    module.input = {*input, recipe.weights.code == Code::kInt8};
  return module;
}

// Each input channel's weights times its factor, or over it.
Tensor ScaledColumns(const Tensor& weight, const Tensor& factors, bool divide) {
  const Tensor floats = weight.ToFloat32();
  const Tensor scaled = Tensor::FromFloats(weight.shape(), floats.floats());
  const int64_t taps = weight.size() / weight.shape()[0] / factors.size();
  const std::span<const float> by_channel = factors.floats();
  for (float *value = scaled.floats().data(), *end = value + scaled.size(); value != end;) {
    for (const float factor : by_channel) {
      for (int64_t i = 0; i < taps; ++i, ++value)
        *value = divide ? *value / factor : *value * factor;
    }
  }
  return scaled;
}

graph::QuantizedModule AssembleSmoothed(const Module& module, const Smoothing& smoothing,
                                        std::optional<PackedWeight> weights) {
  const quant::Quantizer by_token = {},
                         fixed = {.scale = graph::kW8a8Step, .zero_point = smoothing.zero_point};
  return {weights ? std::make_shared<const PackedWeight>(std::move(*weights)) : nullptr,
          graph::FakeQuantOptions{module.linear() ? by_token : fixed, true}, smoothing.factors};
}

absl::StatusOr<Smoothing> ReadSmoothing(const Module& module, const StateDict& tensors) {
  constexpr float kLargestFactor = 0x1p60f;  // Beyond it, weights over factors may not be finite.
  const Tensor like = Tensor::Zeros(DType::kFloat32, {module.weight.shape[1]});
  LY_ASSIGN_OR_RETURN(const Tensor factors, Read(tensors, module.name + kFactors, like));
  LY_ASSIGN_OR_RETURN(const Tensor zero, Read(tensors, module.name + kZeroPoint, One(0)));
  const float zero_point = zero.floats()[0];
  const auto in_range = [](float x) { return x >= 1 / kLargestFactor && x <= kLargestFactor; };
  if (!std::ranges::all_of(factors.floats(), in_range) ||
      zero_point != std::clamp(std::round(zero_point), -128.0f, 127.0f)) {
    return absl::InvalidArgumentError(absl::StrCat("the factors or the zero point of ", module.name,
                                                   " are out of range. Quantize the model again."));
  }
  return Smoothing{factors, zero_point};
}

void SetCodes(const std::string& module, const PackedWeight& packed, StateDict& tensors) {
  tensors.Set(module + kCodes, packed.codes);
  tensors.Set(module + ScalesKey(packed.quantizer.code), StoredScales(packed));
}

absl::Status ReadCodes(const Module& module, const StateDict& tensors, PackedWeight& packed) {
  LY_ASSIGN_OR_RETURN(packed.codes, Read(tensors, module.name + kCodes, packed.codes));
  LY_ASSIGN_OR_RETURN(
      const Tensor scales,
      Read(tensors, module.name + ScalesKey(packed.quantizer.code), StoredScales(packed)));
  packed.scales = scales.Reshaped(packed.scales.shape());
  return absl::OkStatus();
}

absl::StatusOr<graph::QuantizedModule> ReadSmoothed(const Module& module,
                                                    const StateDict& tensors) {
  LY_ASSIGN_OR_RETURN(const Smoothing smoothing, ReadSmoothing(module, tensors));
  if (!module.packed) return AssembleSmoothed(module, smoothing, std::nullopt);
  PackedWeight packed = PackedWeight::Empty({}, module.weight.shape);
  LY_RETURN_IF_ERROR(ReadCodes(module, tensors, packed));
  return AssembleSmoothed(module, smoothing, std::move(packed));
}

absl::StatusOr<graph::QuantizedModule> ReadOne(const Manifest& manifest, const Module& module,
                                               const StateDict& tensors) {
  const quant::Recipe& recipe = *manifest.recipe;
  if (recipe.smoothed()) return ReadSmoothed(module, tensors);
  const auto number = [&](const char* key) -> absl::StatusOr<float> {
    LY_ASSIGN_OR_RETURN(const Tensor tensor, Read(tensors, module.name + key, One(0)));
    return tensor.floats()[0];
  };
  PackedWeight packed = PackedWeight::Empty(recipe.weights, module.weight.shape);
  if (recipe.weights.code == Code::kNvfp4) {
    LY_ASSIGN_OR_RETURN(packed.quantizer.tensor_amax, number(kAmax));
  }
  if (manifest.finalized) {
    LY_RETURN_IF_ERROR(ReadCodes(module, tensors, packed));
  } else {
    LY_ASSIGN_OR_RETURN(const StateDict weight, graph::LoadParameters({{module.weight}}, tensors));
    packed = PackOne(module, weight.begin()->second, packed.quantizer);
  }
  std::optional<quant::Range> range;
  if (recipe.calibrated()) {
    LY_ASSIGN_OR_RETURN(const Tensor calibrated, Read(tensors, module.name + kCalibrated,
                                                      Tensor::Zeros(DType::kUInt8, {1})));
    if (calibrated.bytes()[0] != std::byte{0}) {
      LY_ASSIGN_OR_RETURN(range.emplace().low, number(kLow));
      LY_ASSIGN_OR_RETURN(range->high, number(kHigh));
      if (!std::isfinite(range->high - range->low))
        return absl::InvalidArgumentError(
            absl::StrCat("the range of ", module.name, " gives a scale that is not finite."));
    }
  }
  return Assemble(recipe, std::move(packed), range);
}

}  // namespace

graph::QuantizedModules Pack(const quant::Recipe& recipe, std::span<const Module> modules,
                             const StateDict& tensors, const Ranges& ranges) {
  graph::QuantizedModules packed;
  for (const Module& module : modules) {
    const auto range = ranges.find(module.name);
    packed[module.name] =
        Assemble(recipe, PackOne(module, *tensors.Find(module.weight.name), recipe.weights),
                 range == ranges.end() ? std::nullopt : std::optional(range->second));
  }
  return packed;
}

graph::QuantizedModules Pack(std::span<const Module> modules, const StateDict& tensors,
                             const Smoothings& smoothings) {
  graph::QuantizedModules packed;
  for (const Module& module : modules) {
    const Smoothing& smoothing = smoothings.at(module.name);
    std::optional<PackedWeight> weights;
    if (module.packed) {
      weights = quant::RoundBalanced(
          ScaledColumns(*tensors.Find(module.weight.name), smoothing.factors, /*divide=*/true),
          smoothing.moments);
    }
    packed[module.name] = AssembleSmoothed(module, smoothing, std::move(weights));
  }
  return packed;
}

std::vector<Module> SmoothedModules(const graph::Declarations& declarations,
                                    const StateDict& tensors) {
  std::vector<Module> modules;
  std::set<std::string> seen;  // Networks may share a parameter.
  for (const graph::Parameter& parameter : declarations.parameters) {
    const std::string name(graph::ModuleNameOf(parameter.name));
    const size_t axes = parameter.shape.size();
    if ((axes == 2 || axes == 4) && tensors.Find(name + kFactors) && seen.insert(name).second)
      modules.push_back({name, parameter, false, tensors.Find(name + kChannelScales) != nullptr});
  }
  return modules;
}

absl::StatusOr<graph::QuantizedModules> ReadModules(const Manifest& manifest,
                                                    std::span<const Module> modules,
                                                    const StateDict& tensors) {
  graph::QuantizedModules packed;
  for (const Module& module : modules) {
    LY_ASSIGN_OR_RETURN(packed[module.name], ReadOne(manifest, module, tensors));
  }
  for (const auto& [name, tensor] : tensors) {
    if (IsBuffer(name) && !packed.contains(name.substr(0, name.rfind('.')))) {
      return absl::InvalidArgumentError(absl::StrCat(
          "tensor \"", name,
          "\" is of a module that the quant manifest keeps in float. Quantize the model again."));
    }
  }
  return packed;
}

StateDict Prepared(const quant::Recipe& recipe, std::span<const Module> modules,
                   const StateDict& tensors, const Ranges& ranges) {
  StateDict prepared;
  for (const auto& [name, tensor] : tensors)
    prepared.Set(name, !IsFloat(tensor.dtype()) ? tensor
                       : recipe.cast            ? tensor.Narrowed(*recipe.cast)
                                                : tensor.ToFloat32());
  for (const Module& module : modules) {
    if (recipe.weights.code == Code::kNvfp4) {
      const Tensor& weight = *prepared.Find(module.weight.name);
      prepared.Set(module.name + kAmax, One(quant::Amax(weight.floats().data(), weight.size())));
    }
    if (!recipe.stores_range()) continue;
    const auto range = ranges.find(module.name);
    const Tensor calibrated = Tensor::Zeros(DType::kUInt8, {1});
    calibrated.bytes()[0] = std::byte{range != ranges.end()};
    prepared.Set(module.name + kLow, One(range == ranges.end() ? 0 : range->second.low));
    prepared.Set(module.name + kHigh, One(range == ranges.end() ? 0 : range->second.high));
    prepared.Set(module.name + kCalibrated, calibrated);
    prepared.Set(module.name + kChannelScales,
                 Tensor::Zeros(DType::kFloat32, {module.weight.shape[0]}));
    prepared.Set(module.name + ScalesKey(recipe.weights.code),
                 StoredScales(PackedWeight::Empty(recipe.weights, module.weight.shape)));
  }
  return prepared;
}

StateDict Prepared(const graph::QuantizedModules& packed, const StateDict& tensors) {
  StateDict prepared = Prepared(quant::Recipe(), {}, tensors, {});
  for (const auto& [name, module] : packed) {
    prepared.Set(name + kFactors, *module.factors);
    prepared.Set(name + kZeroPoint, One(module.input->quantizer.zero_point));
    if (module.weights) SetCodes(name, *module.weights, prepared);
  }
  return prepared;
}

StateDict Finalized(std::span<const Module> modules, const graph::QuantizedModules& packed,
                    const StateDict& tensors, DType remainder) {
  std::set<std::string> replaced;
  for (const Module& module : modules) {
    if (!module.packed) continue;
    replaced.insert(module.weight.name);
    replaced.insert(module.weight.aliases.begin(), module.weight.aliases.end());
  }
  StateDict finalized;
  for (const auto& [name, tensor] : tensors) {
    if (replaced.contains(name)) continue;
    const bool narrows =
        remainder != DType::kFloat32 && tensor.dtype() == DType::kFloat32 && !IsBuffer(name);
    finalized.Set(name, narrows ? tensor.Narrowed(remainder) : tensor);
    // Fine-tuning can leave a variance that is too large for fp16.
    if (narrows && !IsFinite(*finalized.Find(name))) finalized.Set(name, tensor);
  }
  for (const auto& [name, module] : packed) {
    if (module.weights) SetCodes(name, *module.weights, finalized);
  }
  return finalized;
}

StateDict Dequantized(std::span<const Module> modules, const graph::QuantizedModules& packed,
                      const StateDict& tensors) {
  StateDict plain;
  for (const auto& [name, tensor] : tensors) {
    if (!IsBuffer(name)) plain.Set(name, IsFloat(tensor.dtype()) ? tensor.ToFloat32() : tensor);
  }
  for (const Module& module : modules) {
    if (plain.Find(module.weight.name)) continue;
    const graph::QuantizedModule& stored = packed.at(module.name);
    Tensor weight = stored.weights->Unpacked();
    if (stored.factors) weight = ScaledColumns(weight, *stored.factors, /*divide=*/false);
    plain.Set(module.weight.name, weight);
    for (const std::string& alias : module.weight.aliases) plain.Set(alias, weight);
  }
  return plain;
}

}  // namespace libreyolo::quantize
