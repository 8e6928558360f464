#include "importers/onnx/recognize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "importers/onnx/symbol.h"
#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::importer {
namespace {

using graph::Graph;
using graph::NodeId;
using graph::Op;
using graph::Rewriter;
using graph::Value;

bool Near(double a, double b) { return std::abs(a - b) <= 2e-6 * std::abs(b); }

// Reads patterns off the graph that is being rewritten.
class Patterns {
 public:
  explicit Patterns(const Graph& graph) : graph_(graph), readers_(graph.Readers()) {}

  std::optional<Value> Rewrite(Rewriter& rewriter, NodeId id) const {
    if (graph_[id].constant) return std::nullopt;
    for (const auto pattern : {&Patterns::Gated, &Patterns::Norm, &Patterns::Attention,
                               &Patterns::Deformable, &Patterns::Excited}) {
      if (const std::optional<Value> found = (this->*pattern)(rewriter, id)) return found;
    }
    return std::nullopt;
  }

 private:
  // A node that equals `x` * `scale` + `shift`.
  struct Affine {
    NodeId x;
    double scale = 1, shift = 0;
  };

  bool Is(NodeId id, Op op) const { return graph_[id].op == op; }
  NodeId Operand(NodeId id, int index = 0) const { return graph_[id].inputs[index]; }

  std::optional<double> NumberIn(NodeId id, Op op) const {
    if (!Is(id, op) || !Is(Operand(id, 1), Op::kConstant) || !graph_[Operand(id, 1)].dims.empty())
      return std::nullopt;
    return graph_[Operand(id, 1)].get<Tensor>().floats()[0];
  }

  // Looks through products with numbers, and sums too if `shifts`, but not through `stop`.
  Affine AffineOf(NodeId id, bool shifts, NodeId stop = -1) const {
    Affine form = {id};
    for (int step = 0; step < 4 && form.x != stop; ++step, form.x = Operand(form.x)) {
      if (const auto factor = NumberIn(form.x, Op::kMultiply)) {
        form.scale *= *factor;
      } else if (const auto divisor = NumberIn(form.x, Op::kDivide)) {
        form.scale /= *divisor;
      } else if (const auto term = NumberIn(form.x, Op::kAdd); term && shifts) {
        form.shift += form.scale * *term;
      } else {
        break;
      }
    }
    return form;
  }

  static Value Scaled(Value x, double scale) {
    return Near(scale, 1) ? x : x * static_cast<float>(scale);
  }

  // If `x` times `gate` is a multiple of an activation of `x`: that activation, and the multiple.
  std::optional<std::pair<Value (*)(Value), double>> ActivationOf(NodeId x, NodeId gate) const {
    const Affine outer = AffineOf(gate, true);
    const auto inner_is = [&](NodeId id, double scale, double shift) {
      const Affine inner = AffineOf(id, true, x);
      return inner.x == x && Near(inner.scale, scale) && Near(inner.shift, shift);
    };
    if (Is(outer.x, Op::kSigmoid) && outer.shift == 0 && inner_is(Operand(outer.x), 1, 0))
      return std::pair(&graph::Silu, outer.scale);
    if (Is(outer.x, Op::kCustom) && graph_[outer.x].get<graph::CustomOptions>().kind == "Erf" &&
        Near(outer.shift, outer.scale) && inner_is(Operand(outer.x), 1 / std::numbers::sqrt2, 0))
      return std::pair(&graph::Gelu, 2 * outer.scale);
    const std::optional<double> top = NumberIn(outer.x, Op::kMinimum);
    if (top && *top > 0 && outer.shift == 0 && Is(Operand(outer.x), Op::kRelu) &&
        inner_is(Operand(Operand(outer.x)), *top / 6, *top / 2))
      return std::pair(&graph::HardSwish, *top * outer.scale);
    return std::nullopt;
  }

  std::optional<Value> Gated(Rewriter& rewriter, NodeId id) const {
    const Affine product = AffineOf(id, false);
    if (!Is(product.x, Op::kMultiply)) return std::nullopt;
    for (const int side : {0, 1}) {
      // The input may itself be a product with a number, or be scaled only for this product.
      const NodeId factor = Operand(product.x, side);
      for (const Affine x : {Affine{factor}, AffineOf(factor, false)}) {
        const auto found = ActivationOf(x.x, Operand(product.x, 1 - side));
        if (!found) continue;
        const double scale = found->second * x.scale * product.scale;
        if (product.x != id && !Near(scale, 1)) return std::nullopt;
        return Scaled(found->first(rewriter.Map(x.x)).Named(graph_[id].name), scale);
      }
    }
    return std::nullopt;
  }

  // x + x * gate, for a gate that is smaller than x, takes one pass as x * (gate + 1).
  std::optional<Value> Excited(Rewriter& rewriter, NodeId id) const {
    if (!Is(id, Op::kAdd)) return std::nullopt;
    for (const int side : {0, 1}) {
      const NodeId x = Operand(id, side), product = Operand(id, 1 - side);
      if (!rewriter.IsPrivate(product, Op::kMultiply) ||
          (Operand(product) != x && Operand(product, 1) != x))
        continue;
      const NodeId gate = Operand(product, Operand(product) == x);
      if (graph_[gate].dims != graph_[id].dims)
        return (rewriter.Map(x) * (rewriter.Map(gate) + 1)).Named(graph_[id].name);
    }
    return std::nullopt;
  }

  // What a node is the mean of, along the last axis.
  std::optional<NodeId> Averaged(NodeId id) const {
    const Affine mean = AffineOf(id, false);
    if (!Is(mean.x, Op::kRowSum) && !Is(mean.x, Op::kMean)) return std::nullopt;
    graph::Dims dims = graph_[Operand(mean.x)].dims;
    const auto length = static_cast<double>(std::exchange(dims.back(), 1).fixed());
    if (dims != graph_[id].dims || !Near(mean.scale, Is(mean.x, Op::kMean) ? 1 : 1 / length))
      return std::nullopt;
    return Operand(mean.x);
  }

  // What a node is, less its mean.
  std::optional<NodeId> Centred(NodeId id) const {
    return Is(id, Op::kSubtract) && Averaged(Operand(id, 1)) == Operand(id)
               ? std::optional(Operand(id))
               : std::nullopt;
  }

  std::optional<Value> Norm(Rewriter& rewriter, NodeId id) const {
    if (!Is(id, Op::kDivide) || !Is(Operand(id, 1), Op::kSqrt)) return std::nullopt;
    const NodeId sum = Operand(Operand(id, 1));
    const std::optional<double> eps = NumberIn(sum, Op::kAdd);
    const std::optional<NodeId> x = Centred(Operand(id));
    const std::optional<NodeId> square = eps ? Averaged(Operand(sum)) : std::nullopt;
    if (!x || !eps || !square || !Is(*square, Op::kMultiply) ||
        Operand(*square) != Operand(*square, 1) || Centred(Operand(*square)) != x)
      return std::nullopt;
    const auto filled = [&](float value) {
      return Expand(Scalar(rewriter.graph(), value), {graph_[id].dims.back()});
    };
    return LayerNorm(rewriter.Map(*x), filled(1), filled(0), static_cast<float>(*eps))
        .Named(graph_[id].name);
  }

  // Looks through reshapes that keep each matrix of a stack as it is.
  NodeId Unstacked(NodeId id) const {
    if (!Is(id, Op::kReshape) || readers_[id].size() != 1) return id;
    const graph::Dims &to = graph_[id].dims, &from = graph_[Operand(id)].dims;
    return to.size() > 1 && from.size() > 1 && std::equal(to.end() - 2, to.end(), from.end() - 2)
               ? Operand(id)
               : id;
  }

  std::optional<Value> Attention(Rewriter& rewriter, NodeId id) const {
    if (!Is(id, Op::kMatMul)) return std::nullopt;
    const NodeId softmax = Unstacked(Operand(id));
    if (!rewriter.IsPrivate(softmax, Op::kSoftmax)) return std::nullopt;
    const graph::Dims& stack = graph_[Operand(id)].dims;
    NodeId scores = Operand(softmax);
    std::optional<NodeId> term;
    if (rewriter.IsPrivate(scores, Op::kAdd) && graph_[Operand(scores)].dims == stack &&
        graph_[scores].dims == stack) {
      term = Operand(scores, 1);
      scores = Operand(scores);
    }
    const Affine scaled = AffineOf(scores, false);
    const NodeId product = Unstacked(scaled.x);
    if (!rewriter.IsPrivate(product, Op::kMatMul) || graph_[product].dims != stack ||
        graph_[Operand(product)].dims[3] != graph_[id].dims[3])
      return std::nullopt;
    const Affine query = AffineOf(Operand(product), false),
                 key = AffineOf(Operand(product, 1), false);
    const auto by_token = [&](NodeId x) { return Permute(rewriter.Map(x), {0, 2, 1, 3}); };
    std::vector<Value> terms;
    if (term) {
      graph::Dims dims = graph_[*term].dims;
      dims.insert(dims.begin(), 4 - dims.size(), 1);
      const graph::Dims whole = {dims[0], dims[1], stack[2], stack[3]};
      const Value stated = Reshape(rewriter.Map(*term), dims);
      terms.push_back(whole == dims ? stated : Expand(stated, whole));
    }
    const double depth = static_cast<double>(graph_[id].dims[3].fixed());
    const Value queries =
        Scaled(by_token(query.x), query.scale * key.scale * scaled.scale * std::sqrt(depth));
    const Value keys = Permute(rewriter.Map(key.x), {0, 3, 1, 2});
    return Permute(
        graph::Attention(queries, keys, by_token(Operand(id, 1)), {}, terms).Named(graph_[id].name),
        {0, 2, 1, 3});
  }

  // Collects the samplings that a node of [batch, channels, queries, points...] joins along its
  // points. Returns false if it holds anything else.
  bool FindSamplings(NodeId id, std::vector<NodeId>& found) const {
    const graph::Node& node = graph_[id];
    if (node.dims.size() < 4 || readers_[id].size() != 1) return false;
    if (Is(id, Op::kConcat)) {
      return node.get<graph::AxisOptions>().axis == 3 &&
             std::ranges::all_of(node.inputs, [&](NodeId x) { return FindSamplings(x, found); });
    }
    if (Is(id, Op::kReshape)) {
      return FindSamplings(Operand(id), found) &&
             std::equal(node.dims.begin(), node.dims.begin() + 3, graph_[Operand(id)].dims.begin());
    }
    if (!Is(id, Op::kPermute) || node.get<graph::Axes>() != graph::Axes{0, 3, 1, 2}) return false;
    const graph::Node& sampling = graph_[found.emplace_back(Operand(id))];
    return sampling.op == Op::kCustom && sampling.inputs.size() == 2 &&
           sampling.get<graph::CustomOptions>().kind == kPlainGridSample;
  }

  // Deformable attention is exported as a GridSample of each level, and a weighted sum of those.
  std::optional<Value> Deformable(Rewriter& rewriter, NodeId id) const {
    const Affine mean = AffineOf(id, false);
    if (!Is(mean.x, Op::kMean) || !rewriter.IsPrivate(Operand(mean.x), Op::kMultiply))
      return std::nullopt;
    const NodeId product = Operand(mean.x);
    const graph::Dims& dims = graph_[product].dims;
    const graph::Dim batch = dims[0], channels = dims[1], queries = dims[2], points = dims[3];
    std::vector<NodeId> samplings;
    if (graph_[id].dims != graph::Dims{batch, channels, queries, 1} ||
        graph_[Operand(product)].dims != dims ||
        graph_[Operand(product, 1)].dims != graph::Dims{batch, 1, queries, points} ||
        !FindSamplings(Operand(product), samplings))
      return std::nullopt;
    int64_t elements = 0;
    for (const NodeId sampling : samplings)
      elements += ElementCount(graph::ShapeForBatch(graph_[Operand(sampling)].dims, 1));
    if (elements > kMaxElements) return std::nullopt;

    std::vector<Value> maps, grids;
    graph::SampledLevels levels;
    for (const NodeId sampling : samplings) {
      const Value map = rewriter.Map(Operand(sampling)), grid = rewriter.Map(Operand(sampling, 1));
      levels.push_back({map.dim(1), map.dim(2), grid.dim(2)});
      maps.push_back(Reshape(map, {batch, map.dim(1) * map.dim(2), 1, channels}));
      grids.push_back(grid);
    }
    const Value places =
        Reshape(graph::Concat(grids, 2) * 0.5f + 0.5f, {batch, queries, 1, points, 2});
    const Value weights = Permute(rewriter.Map(Operand(product, 1)), {0, 2, 1, 3});
    const Value sums =
        Deform(graph::Concat(maps, 1), places, weights, levels).Named(graph_[id].name);
    return Scaled(Permute(sums, {0, 3, 1, 2}), mean.scale / static_cast<double>(points.fixed()));
  }

  const Graph& graph_;
  const std::vector<std::vector<NodeId>> readers_;
};

// Takes a constant for each feature into the linear layer or norm before it, and moves an
// activation in front of a reshape, so that the layer can compute it.
std::optional<Value> IntoLayer(const Graph& graph, Rewriter& rewriter, NodeId id) {
  const graph::Node& node = graph[id];
  const bool affine = (node.op == Op::kAdd || node.op == Op::kMultiply) && !node.dims.empty() &&
                      graph[node.inputs[1]].constant &&
                      graph[node.inputs[1]].dims == graph::Dims{node.dims.back()};
  if (node.constant || (!affine && !graph::IsActivation(node.op)) ||
      !rewriter.IsPrivate(node.inputs[0], graph[node.inputs[0]].op) ||
      graph[node.inputs[0]].dims != node.dims)
    return std::nullopt;
  Graph& made = rewriter.graph();
  NodeId source = rewriter.Map(node.inputs[0]).id();
  const bool reshaped = made[source].op == Op::kReshape;
  if (reshaped) source = made[source].inputs[0];
  graph::Node layer = made[source];
  if (layer.op != Op::kLinear && layer.op != Op::kLayerNorm) return std::nullopt;
  if (graph[node.inputs[0]].op == Op::kReshape &&
      !rewriter.IsPrivate(graph[node.inputs[0]].inputs[0],
                          graph[graph[node.inputs[0]].inputs[0]].op))
    return std::nullopt;
  const auto restored = [&](Value y) { return reshaped ? Reshape(y, node.dims) : y; };
  if (!affine) return restored(made.Add({node.op, {source}, layer.dims, {}, node.name}));
  if (layer.dims.back() != node.dims.back()) return std::nullopt;
  const Value numbers = rewriter.Map(node.inputs[1]);
  if (layer.inputs.size() < 3) layer.inputs.push_back(Expand(Scalar(made, 0), numbers.dims()).id());
  const Value weights(made, layer.inputs[1]), bias(made, layer.inputs[2]);
  if (node.op == Op::kMultiply) {
    layer.inputs[1] =
        (weights * (layer.op == Op::kLinear ? Reshape(numbers, {numbers.dim(0), 1}) : numbers))
            .id();
  }
  layer.inputs[2] = (node.op == Op::kAdd ? bias + numbers : bias * numbers).id();
  return restored(made.Add(std::move(layer)));
}

constexpr std::string_view kMovedLater = "(before its pixels are moved)";

// The views that lead back from `last` to a convolution, if their kinds are `ops`, and then it.
std::vector<NodeId> ViewsOfConv(const Graph& graph, NodeId last, std::initializer_list<Op> ops) {
  std::vector<NodeId> views = {last};
  for (const Op op : ops) {
    if (graph[views.back()].op != op) return {};
    views.push_back(graph[views.back()].inputs[0]);
  }
  const graph::Node& source = graph[views.back()];
  if (source.dims.size() != 4 || (source.op != Op::kConv && source.name != kMovedLater)) return {};
  return views;
}

// Whether the views leave each value in its image and channel.
bool KeepChannels(const Graph& graph, const std::vector<NodeId>& views) {
  const graph::Dims& result = graph[views[0]].dims;
  return std::ranges::all_of(views, [&](NodeId id) {
    return graph[id].dims.size() >= 4 && graph[id].dims[0] == result[0] &&
           graph[id].dims[1] == result[1];
  });
}

// Whether the views turn channels into squares of pixels, as ConvTranspose of one group does.
bool SpreadChannels(const Graph& graph, const std::vector<NodeId>& views) {
  const graph::Dims &result = graph[views[0]].dims, &source = graph[views[3]].dims,
                    &split = graph[views[2]].dims;
  return graph[views[1]].get<graph::Axes>() == graph::Axes{0, 1, 4, 5, 2, 6, 3} &&
         split[0] == source[0] && split[0] == result[0] && split[1] == graph::Dim(1) &&
         split[4] == result[1] && split[5] == source[2] && split[6] == source[3];
}

// Moves an activation, or a constant for each channel, in front of the views that thin out or
// spread a convolution's pixels, so that the convolution can compute it.
std::optional<Value> BeforeViews(const Graph& graph, Rewriter& rewriter, NodeId id) {
  const graph::Node& node = graph[id];
  if (node.constant || node.dims.size() != 4) return std::nullopt;
  const graph::Dims by_channel = {node.dims[1], 1, 1};
  const bool affine = (node.op == Op::kAdd || node.op == Op::kMultiply) &&
                      graph[node.inputs[1]].constant && graph[node.inputs[1]].dims == by_channel;
  if ((!affine && !graph::IsActivation(node.op)) || graph[node.inputs[0]].dims != node.dims ||
      !rewriter.IsPrivate(node.inputs[0], graph[node.inputs[0]].op))
    return std::nullopt;
  Graph& made = rewriter.graph();
  const NodeId input = rewriter.Map(node.inputs[0]).id();
  std::vector<NodeId> views = ViewsOfConv(made, input, {Op::kReshape, Op::kSlice, Op::kReshape});
  if (views.empty() || !KeepChannels(made, views)) {
    views = ViewsOfConv(made, input, {Op::kReshape, Op::kPermute, Op::kReshape});
    if (views.empty() || !SpreadChannels(made, views)) return std::nullopt;
  }

  const graph::Dims& dims = made[views.back()].dims;
  graph::Node moved = {node.op, {views.back()}, dims, {}, std::string(kMovedLater)};
  if (affine) {
    const int64_t copies = dims[1].fixed() / node.dims[1].fixed();
    moved.inputs.push_back(
        Reshape(Expand(rewriter.Map(node.inputs[1]), {copies, node.dims[1], 1, 1}), {dims[1], 1, 1})
            .id());
  }
  Value result = made.Add(std::move(moved));
  for (auto view = views.rbegin() + 1; view != views.rend(); ++view) {
    graph::Node copy = made[*view];
    copy.inputs = {result.id()};
    result = made.Add(std::move(copy));
  }
  return result;
}

Graph WithoutUnused(const Graph& graph) {
  return Rewriter::Apply(graph, [](Rewriter&, NodeId) { return std::optional<Value>(); });
}

}  // namespace

Graph RecognizeComposites(const Graph& graph) {
  const Graph used = WithoutUnused(graph);
  const Patterns patterns(used);
  const Graph whole = Rewriter::Apply(
      used, [&](Rewriter& rewriter, NodeId id) { return patterns.Rewrite(rewriter, id); });
  return WithoutUnused(Rewriter::Apply(whole, [&](Rewriter& rewriter, NodeId id) {
    const std::optional<Value> taken = IntoLayer(whole, rewriter, id);
    return taken ? taken : BeforeViews(whole, rewriter, id);
  }));
}

}  // namespace libreyolo::importer
