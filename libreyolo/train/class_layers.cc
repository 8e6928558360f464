#include "libreyolo/train/class_layers.h"

#include <algorithm>
#include <set>

#include "libreyolo/data/class_names.h"

namespace libreyolo::train {

ClassLayers::ClassLayers(const graph::Declarations& own, const graph::Declarations& with_one_more,
                         std::span<const std::string> old_names,
                         std::span<const std::string> new_names)
    : old_ids_(MatchClassNames(new_names, old_names)),
      old_count_(static_cast<int>(old_names.size())) {
  if (old_names.size() == new_names.size()) {
    if (FirstMovedClass(old_ids_) < 0) return;
    const std::set<int> matched(old_ids_.begin(), old_ids_.end());
    for (int id = 0; id < old_count_; ++id) {
      if (old_ids_[id] < 0 && !matched.contains(id)) old_ids_[id] = id;
    }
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
    // A table of denoising queries has a further row, for no class.
    Shape old_shape = layer.shape;
    old_shape[0] += old_count_ - std::ssize(old_ids_);
    const Tensor* from = old.Find(layer.name);
    if (!from || from->shape() != old_shape || !IsFloat(from->dtype())) continue;
    const Tensor source = from->ToFloat32();
    for (int id = 0; id < std::ssize(old_ids_); ++id) {
      if (old_ids_[id] < 0) continue;
      std::ranges::copy(source.Rows(old_ids_[id], 1).floats(),
                        weights.Find(layer.name)->Rows(id, 1).floats().begin());
    }
  }
}

}  // namespace libreyolo::train
