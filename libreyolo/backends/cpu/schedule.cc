#include "libreyolo/backends/cpu/schedule.h"

#include <map>
#include <utility>

#include "libreyolo/backends/cpu/layout_constraints.h"

namespace libreyolo::cpu {
namespace {

using graph::AxisOptions;
using graph::Node;
using graph::NodeId;
using graph::Op;

Layout DefaultLayout(Shape shape) { return LayoutFor(std::move(shape), LayoutConstraint::kAny); }

bool IsView(Op op) { return op == Op::kReshape || op == Op::kPermute || op == Op::kSlice; }

class Scheduler {
 public:
  Scheduler(const graph::Graph& graph, const Fusion& fusion, int batch)
      : graph_(graph),
        fusion_(fusion),
        batch_(batch),
        natural_(graph.size()),
        places_(graph.size()) {}

  Schedule Run() && {
    std::vector<NodeId> stored;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!graph_[id].constant && !fusion_.absorbed[id]) stored.push_back(id);
    }
    for (const NodeId id : stored) natural_[id] = NaturalLayout(id);
    for (auto id = stored.rbegin(); id != stored.rend(); ++id) PlaceInputsOf(*id);
    for (const NodeId id : stored) Emit(id);
    for (const graph::Port& port : graph_.inputs()) schedule_.inputs.push_back(Read(port.node));
    for (const graph::Port& port : graph_.outputs()) schedule_.outputs.push_back(Read(port.node));
    return std::move(schedule_);
  }

 private:
  Shape ShapeOf(NodeId id) const { return graph::ShapeForBatch(graph_[id].dims, batch_); }

  // The operator whose needs the node's kernel has.
  Op KernelOf(NodeId id) const {
    const bool rounds_map = graph_[id].op == Op::kFakeQuant && graph_[id].dims.size() == 4;
    return fusion_.convs.contains(id) || rounds_map ? Op::kConv : graph_[id].op;
  }

  // The layout of a view node whose input lies in `input`.
  std::optional<Layout> Viewed(NodeId id, const Layout& input) const {
    const Node& node = graph_[id];
    if (node.op == Op::kReshape) return input.Reshaped(ShapeOf(id));
    if (node.op == Op::kPermute) return input.Permuted(node.get<graph::Axes>());
    const auto [axis, begin] = node.get<AxisOptions>();
    return input.Sliced(axis, begin, begin + node.dims[axis].fixed());
  }

  // The layout that the input of a reshape or permutation needs for the node to lie in `result`.
  std::optional<Layout> Unviewed(NodeId id, const Layout& result) const {
    const Node& node = graph_[id];
    if (node.op == Op::kReshape) return result.Reshaped(ShapeOf(node.inputs[0]));
    const auto& axes = node.get<graph::Axes>();
    graph::Axes inverse(axes.size());
    for (int i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
    return result.Permuted(inverse);
  }

  // How a node would lie if no concatenation placed it.
  Layout NaturalLayout(NodeId id) const {
    const Node& node = graph_[id];
    const Shape shape = ShapeOf(id);
    const LayoutConstraint constraint = ResultConstraint(KernelOf(id));
    if (constraint != LayoutConstraint::kAny || node.op == Op::kUpsample)
      return LayoutFor(shape, constraint);
    if (IsView(node.op)) return Viewed(id, natural_[node.inputs[0]]).value_or(DefaultLayout(shape));
    const Layout* largest = nullptr;
    for (const NodeId input : node.inputs) {
      const Layout& layout = natural_[input];
      if (layout.shape.size() != shape.size()) continue;
      if (!largest || ElementCount(layout.shape) > ElementCount(largest->shape)) largest = &layout;
    }
    return largest ? Layout::Dense(shape, largest->AxisOrder()) : DefaultLayout(shape);
  }

  Place Allocate(Layout dense) {
    schedule_.buffers.push_back({ElementCount(dense.shape)});
    return {static_cast<int>(schedule_.buffers.size()) - 1, std::move(dense)};
  }

  std::vector<Place> PartsOf(NodeId concat) const {
    const Place& whole = *places_[concat];
    const int axis = graph_[concat].get<AxisOptions>().axis;
    std::vector<Place> parts;
    int64_t begin = 0;
    for (const NodeId input : graph_[concat].inputs) {
      const int64_t end = begin + graph_[input].dims[axis].fixed();
      parts.push_back({whole.buffer, whole.layout.Sliced(axis, std::exchange(begin, end), end)});
    }
    return parts;
  }

  // Runs from the last node to the first, so that a place reaches the step that computes it.
  void PlaceInputsOf(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::kConcat) {
      if (!places_[id]) places_[id] = Allocate(natural_[id]);
      const std::vector<Place> parts = PartsOf(id);
      for (size_t i = 0; i < parts.size(); ++i) Offer(node.inputs[i], parts[i]);
    } else if (places_[id] && (node.op == Op::kReshape || node.op == Op::kPermute)) {
      if (const std::optional<Layout> layout = Unviewed(id, places_[id]->layout)) {
        Offer(node.inputs[0], {places_[id]->buffer, *layout});
      }
    }
  }

  void Offer(NodeId id, const Place& place) {
    const Node& node = graph_[id];
    if (places_[id] || node.constant || node.op == Op::kInput || node.op == Op::kSlice) return;
    if (Meets(place.layout, ResultConstraint(KernelOf(id)))) places_[id] = place;
  }

  const Place& Read(NodeId id) {
    if (!places_[id]) {  // A constant, read for the first time.
      places_[id] = Allocate(Layout::RowMajor(ShapeOf(id)));
      schedule_.buffers.back().constant = id;
    }
    return *places_[id];
  }

  Place Read(NodeId id, LayoutConstraint constraint) {
    if (Meets(Read(id).layout, constraint)) return Read(id);
    const auto [copy, fresh] = copies_.try_emplace({id, constraint});
    if (fresh) {
      copy->second = Allocate(LayoutFor(ShapeOf(id), constraint));
      Copy(id, Read(id), copy->second);
    }
    return copy->second;
  }

  void Copy(NodeId id, const Place& from, const Place& to) {
    if (from.buffer == to.buffer && from.layout.Matches(to.layout)) return;
    schedule_.steps.push_back({id, true, {from}, to});
  }

  void Emit(NodeId id) {
    const Node& node = graph_[id];
    if (IsView(node.op)) return EmitView(id);
    if (!places_[id]) places_[id] = Allocate(natural_[id]);
    if (node.op == Op::kConcat) {
      const std::vector<Place> parts = PartsOf(id);
      for (size_t i = 0; i < parts.size(); ++i) Copy(id, Read(node.inputs[i]), parts[i]);
    } else if (node.op == Op::kUpsample) {
      EmitUpsample(id);
    } else if (node.op == Op::kExpand) {
      Copy(id, Read(node.inputs[0]), *places_[id]);
    } else if (node.op != Op::kInput) {
      std::vector<Place> reads;
      for (const NodeId input : Operands(id)) {
        reads.push_back(Read(input, OperandConstraint(KernelOf(id), reads.size())));
      }
      schedule_.steps.push_back({id, false, std::move(reads), *places_[id]});
    }
  }

  std::vector<NodeId> Operands(NodeId id) const {
    const auto found = fusion_.convs.find(id);
    if (found == fusion_.convs.end()) return graph_[id].inputs;
    const FusedConv& fused = found->second;
    std::vector<NodeId> operands = fused.sources;
    if (fused.addend) operands.push_back(*fused.addend);
    if (fused.residual) operands.push_back(*fused.residual);
    return operands;
  }

  void EmitView(NodeId id) {
    const Place input = Read(graph_[id].inputs[0]);
    if (const std::optional<Layout> layout = Viewed(id, input.layout)) {
      if (!places_[id]) places_[id] = Place{input.buffer, *layout};
      return Copy(id, {input.buffer, *layout}, *places_[id]);
    }
    // A reshape that has to move its elements. A row-major array can take any shape.
    const Place target = places_[id] ? *places_[id] : Allocate(DefaultLayout(ShapeOf(id)));
    if (const std::optional<Layout> layout = Unviewed(id, target.layout)) {
      Copy(id, input, {target.buffer, *layout});
    } else {
      const Place rows = Allocate(Layout::RowMajor(input.layout.shape));
      Copy(id, input, rows);
      Copy(id, {rows.buffer, Layout::RowMajor(ShapeOf(id))}, target);
    }
    places_[id] = target;
  }

  // A copy that broadcasts along one new axis after the height and one after the width.
  void EmitUpsample(NodeId id) {
    const Place small = Read(graph_[id].inputs[0]), large = *places_[id];
    const Shape& shape = small.layout.shape;
    const auto with_repeats = [&](const Place& place) {
      const int64_t repeats = place.layout.shape[2] / shape[2];
      return Place{place.buffer, *place.layout.Reshaped(
                                     {shape[0], shape[1], shape[2], repeats, shape[3], repeats})};
    };
    Copy(id, with_repeats(small), with_repeats(large));
  }

  const graph::Graph& graph_;
  const Fusion& fusion_;
  const int batch_;
  std::vector<Layout> natural_;
  std::vector<std::optional<Place>> places_;
  std::map<std::pair<NodeId, LayoutConstraint>, Place>
      copies_;  // Made for one reader, and kept for the next.
  Schedule schedule_;
};

}  // namespace

Schedule MakeSchedule(const graph::Graph& graph, const Fusion& fusion, int batch) {
  return Scheduler(graph, fusion, batch).Run();
}

}  // namespace libreyolo::cpu
