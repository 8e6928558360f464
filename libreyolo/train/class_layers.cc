#include "libreyolo/train/class_layers.h"

#include <algorithm>
#include <set>

#include "libreyolo/data/class_names.h"

namespace libreyolo::train {

ClassLayers::ClassLayers(const graph::Declarations& own, const graph::Declarations& with_one_more,
                         const Classes& old, const Classes& next) {
  std::vector<int> old_ids = MatchClassNames(next.names, old.names);
  if (old.names.size() == next.names.size()) {
    if (FirstMovedClass(old_ids) < 0 && old.rows == next.rows) return;
    const std::set<int> matched(old_ids.begin(), old_ids.end());
    for (int id = 0; id < std::ssize(old_ids); ++id) {
      if (old_ids[id] < 0 && !matched.contains(id)) old_ids[id] = id;
    }
  }
  for (size_t id = 0; id < old_ids.size(); ++id) {
    if (old_ids[id] >= 0) moves_.emplace_back(old.rows[old_ids[id]], next.rows[id]);
  }
  if (const size_t further = next.rows.size() - next.names.size();
      further == old.rows.size() - old.names.size()) {
    for (size_t i = 0; i < further; ++i)
      moves_.emplace_back(old.rows[old.names.size() + i], next.rows[next.names.size() + i]);
  }

  for (size_t i = 0; i < own.parameters.size(); ++i) {
    Shape grown = own.parameters[i].shape;
    if (grown.empty()) continue;
    ++grown[0];
    if (grown == with_one_more.parameters[i].shape) layers_.push_back(own.parameters[i]);
  }
}

StateDict ClassLayers::Others(const StateDict& old) const {
  std::set<std::string_view> names;
  for (const graph::Parameter& layer : layers_) {
    names.insert(layer.name);
    names.insert(layer.aliases.begin(), layer.aliases.end());
  }
  StateDict others;
  for (const auto& [name, tensor] : old) {
    if (!names.contains(name)) others.Set(name, tensor);
  }
  return others;
}

void ClassLayers::CopyRows(const StateDict& old, const StateDict& weights) const {
  for (const graph::Parameter& layer : layers_) {
    const Tensor* from = old.Find(layer.name);
    if (!from || from->shape().empty() || !IsFloat(from->dtype()) ||
        !std::ranges::equal(std::span(from->shape()).subspan(1), std::span(layer.shape).subspan(1)))
      continue;
    const Tensor source = from->ToFloat32();
    for (const auto& [old_row, row] : moves_) {
      if (old_row >= source.shape()[0] || row >= layer.shape[0]) continue;
      std::ranges::copy(source.Rows(old_row, 1).floats(),
                        weights.Find(layer.name)->Rows(row, 1).floats().begin());
    }
  }
}

}  // namespace libreyolo::train
