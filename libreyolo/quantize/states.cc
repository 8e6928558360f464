#include "libreyolo/quantize/states.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/parameters.h"
#include "quant/arithmetic.h"
#include "quant/packing.h"

namespace libreyolo::quantize {
namespace {

using quant::Code;
using quant::PackedWeight;

constexpr char kCodes[] = ".weight_packed", kAmax[] = "._q_w_amax", kLow[] = "._q_act_lo",
               kHigh[] = "._q_act_hi", kCalibrated[] = "._q_calibrated",
               kChannelScales[] = "._q_w_scale";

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

bool IsFinite(const Tensor& tensor) {
  const Tensor floats = tensor.ToFloat32();
  return std::ranges::all_of(floats.floats(), [](float value) { return std::isfinite(value); });
}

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

absl::StatusOr<graph::QuantizedModule> ReadOne(const Manifest& manifest, const Module& module,
                                               const StateDict& tensors) {
  const quant::Recipe& recipe = *manifest.recipe;
  const auto number = [&](const char* key) -> absl::StatusOr<float> {
    LY_ASSIGN_OR_RETURN(const Tensor tensor, Read(tensors, module.name + key, One(0)));
    return tensor.floats()[0];
  };
  PackedWeight packed = PackedWeight::Empty(recipe.weights, module.weight.shape);
  if (recipe.weights.code == Code::kNvfp4) {
    LY_ASSIGN_OR_RETURN(packed.quantizer.tensor_amax, number(kAmax));
  }
  if (manifest.finalized) {
    LY_ASSIGN_OR_RETURN(packed.codes, Read(tensors, module.name + kCodes, packed.codes));
    LY_ASSIGN_OR_RETURN(
        const Tensor scales,
        Read(tensors, module.name + ScalesKey(recipe.weights.code), StoredScales(packed)));
    packed.scales = scales.Reshaped(packed.scales.shape());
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

StateDict Finalized(std::span<const Module> modules, const graph::QuantizedModules& packed,
                    const StateDict& tensors, DType remainder) {
  std::set<std::string> replaced;
  for (const Module& module : modules) {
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
    finalized.Set(name + kCodes, module.weights->codes);
    finalized.Set(name + ScalesKey(module.weights->quantizer.code), StoredScales(*module.weights));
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
    const Tensor weight = packed.at(module.name).weights->Unpacked();
    plain.Set(module.weight.name, weight);
    for (const std::string& alias : module.weight.aliases) plain.Set(alias, weight);
  }
  return plain;
}

}  // namespace libreyolo::quantize
