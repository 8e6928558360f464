#include "libreyolo/quantize/smoothing.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/graph/op_table.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/w8a8.h"

namespace libreyolo::quantize {
namespace {

// A layer with a short sum reads coordinates, and one that runs once for each image costs nothing.
bool GainsFromInt8(const graph::Graph& graph, const graph::Node& layer) {
  constexpr int kLeastDepth = 16;
  const Shape filter = ShapeForBatch(graph[layer.inputs[1]].dims, 1);
  return !graph::NeedsFloat32(layer) && ElementCount(filter) / filter[0] >= kLeastDepth &&
         ElementCount(ShapeForBatch(layer.dims, 1)) > filter[0];
}

}  // namespace

std::vector<Module> SelectForW8a8(const ModelParts& model, const Manifest& manifest,
                                  const quant::Policy& policy) {
  std::vector<Module> modules;
  for (int network = 0; network < std::ssize(model.definition.networks); ++network) {
    const graph::Graph graph =
        graph::FoldForInference(model.Build(model.UsualSize(network), network));
    for (graph::NodeId id = 0; id < graph.size(); ++id) {
      const std::optional<graph::FoldedLayer> layer = graph::FoldedLayerAt(graph, id);
      if (!layer || !GainsFromInt8(graph, graph[id])) continue;
      const std::string name(graph::ModuleNameOf(layer->parameter));
      if (IsKept(name, manifest, policy) ||
          std::ranges::find(modules, name, &Module::name) != modules.end())
        continue;
      const std::vector<graph::Parameter>& parameters = graph.declarations().parameters;
      modules.push_back(
          {.name = name,
           .weight = *std::ranges::find(parameters, layer->parameter, &graph::Parameter::name),
           .packed = !layer->sums_branches});
    }
  }
  return modules;
}

// A channel's factor is the square root of how much smaller it is than the largest, which shares
// the loss of precision between the inputs and the weights.
std::vector<float> SmoothingCalibrator::Channels::Factors() const {
  constexpr float kLeastShare = 1e-3f;  // A channel that the images left idle may not stay so.
  std::vector<float> factors;
  factors.reserve(lows.size());
  for (size_t c = 0; c < lows.size(); ++c) factors.push_back(std::max(-lows[c], highs[c]));
  const float largest = std::ranges::max(factors);
  for (float& factor : factors)
    factor = largest == 0 ? 1 : 1 / std::sqrt(std::max(factor / largest, kLeastShare));
  return factors;
}

quant::Range SmoothingCalibrator::Channels::SmoothedRange(const std::vector<float>& factors) const {
  quant::Range range;
  for (size_t c = 0; c < factors.size(); ++c) {
    range.low = std::min(range.low, lows[c] * factors[c]);
    range.high = std::max(range.high, highs[c] * factors[c]);
  }
  return observer ? observer->Result().value_or(range) : range;
}

SmoothingCalibrator::SmoothingCalibrator(const LoadedModel& model, std::span<const Module> modules)
    : Watcher(model) {
  for (const Module& module : modules) {
    const std::vector<float> zeros(module.weight.shape[1]);
    const std::vector<double> nothing(zeros.size());
    modules_[module.name] = {zeros, zeros, nothing, nothing, module.linear()};
  }
}

void SmoothingCalibrator::ObserveRanges(const quant::Observer& observer) {
  observes_ranges_ = true;
  for (auto& [name, channels] : modules_) {
    if (!channels.linear) channels.observer = observer;
  }
}

graph::Graph SmoothingCalibrator::Rewritten(const graph::Graph& graph) const {
  return graph::FoldForInference(graph);
}

std::string SmoothingCalibrator::WatchedModule(const graph::Graph& graph, graph::NodeId id) const {
  const std::optional<graph::FoldedLayer> layer = graph::FoldedLayerAt(graph, id);
  const std::string_view name = layer ? graph::ModuleNameOf(layer->parameter) : "";
  return std::string(modules_.contains(name) ? name : "");
}

bool SmoothingCalibrator::Observe(const std::string& module, std::span<float> values) {
  Channels& channels = modules_.at(module);
  const size_t count = channels.lows.size();
  if (observes_ranges_) {
    if (!channels.observer) return true;
    const std::vector<float> factors = channels.Factors();
    for (size_t first = 0; first < values.size(); first += count) {
      for (size_t c = 0; c < count; ++c) values[first + c] *= factors[c];
    }
    return channels.observer->Observe(values);
  }
  if (!AllFinite(values)) return false;
  channels.pixels += static_cast<int64_t>(values.size() / count);
  for (size_t first = 0; first < values.size(); first += count) {
    for (size_t c = 0; c < count; ++c) {
      const float value = values[first + c];
      channels.lows[c] = std::min(channels.lows[c], value);
      channels.highs[c] = std::max(channels.highs[c], value);
      channels.sums[c] += value;
      channels.squares[c] += double{value} * value;
    }
  }
  return true;
}

Smoothings SmoothingCalibrator::Result() const {
  Smoothings smoothings;
  for (const auto& [name, channels] : modules_) {
    if (channels.pixels == 0) continue;
    std::vector<float> factors = channels.Factors();
    Smoothing& smoothing = smoothings[name];
    if (!channels.linear) {
      const quant::Quantizer levels =
          *InputQuantizer(*quant::FindRecipe("int8"), channels.SmoothedRange(factors));
      for (float& factor : factors) factor *= graph::kW8a8Step / levels.scale;
      smoothing.zero_point = levels.zero_point;
    }
    for (size_t c = 0; c < factors.size(); ++c) {
      const double share = factors[c] / static_cast<double>(channels.pixels);
      const double mean = channels.sums[c] * share;
      smoothing.moments.push_back(
          {mean, std::max(0.0, channels.squares[c] * share * factors[c] - mean * mean)});
    }
    smoothing.factors = Tensor::FromFloats({std::ssize(factors)}, factors);
  }
  return smoothings;
}

}  // namespace libreyolo::quantize
