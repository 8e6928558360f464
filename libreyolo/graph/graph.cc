#include "libreyolo/graph/graph.h"

#include <algorithm>
#include <utility>

namespace libreyolo::graph {

Value Value::Named(std::string name) const {
  graph_->nodes_[id_].name = std::move(name);
  return *this;
}

Graph Graph::EmptyCopy() const {
  Graph copy(mode_);
  copy.declarations_ = declarations_;
  return copy;
}

Value Graph::Add(Node node) {
  node.constant =
      node.op != Op::kInput && std::ranges::none_of(node.dims, &Dim::batched) &&
      std::ranges::all_of(node.inputs, [&](NodeId id) { return nodes_.at(id).constant; });
  if (node.op == Op::kInput) inputs_.push_back({node.name, size()});
  nodes_.push_back(std::move(node));
  return Value(*this, size() - 1);
}

void Graph::AddOutput(std::string name, Value value) {
  outputs_.push_back({std::move(name), value.id()});
}

std::vector<std::vector<NodeId>> Graph::Readers() const {
  std::vector<std::vector<NodeId>> readers(nodes_.size());
  for (NodeId id = 0; id < size(); ++id) {
    for (const NodeId input : nodes_[id].inputs) readers[input].push_back(id);
  }
  for (const Port& output : outputs_) readers[output.node].push_back(kOutside);
  return readers;
}

}  // namespace libreyolo::graph
