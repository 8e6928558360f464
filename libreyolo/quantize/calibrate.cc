#include "libreyolo/quantize/calibrate.h"

#include "absl/strings/str_cat.h"
#include "kernels/elementwise/elementwise.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/io/walk.h"
#include "libreyolo/base/status.h"
#include "libreyolo/data/dataset.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::quantize {

absl::StatusOr<std::vector<std::string>> CalibrationFiles(const std::filesystem::path& source,
                                                          const std::vector<std::string>& names) {
  std::vector<std::string> files;
  std::error_code absent;
  if (std::filesystem::is_directory(source, absent) &&
      !std::filesystem::exists(source / "data.yaml", absent)) {
    Walk(source, [&](const std::string& path, Entry entry) {
      if (entry == Entry::kFile && HasImageExtension(path)) files.push_back(path);
    });
    return files;
  }
  LY_ASSIGN_OR_RETURN(const Dataset dataset,
                      LoadDataset(source, HasSplit(source, "train") ? "train" : "val", names));
  for (const Sample& sample : dataset.samples) files.push_back(sample.path);
  return files;
}

Calibrator::Calibrator(const graph::Graph& source, const StateDict& parameters,
                       const graph::QuantizedModules& modules, const quant::Observer& observer,
                       ThreadPool& pool)
    : pool_(pool), weights_(parameters) {
  graph::QuantizedModules weights_only = modules;
  for (auto& [name, module] : weights_only) module.input.reset();
  const graph::Graph graph = WithQuantization(source, weights_only);
  graph::Graph watched = graph.EmptyCopy();
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    watched.Add(graph[id]);
    const std::string name(ModuleOf(graph, id));
    if (!modules.contains(name)) continue;
    quant::Observer& watcher = observers_.emplace(name, observer).first->second;
    const graph::NodeId input = graph[id].inputs[0];
    if (graph[input].constant) {
      watcher.Observe(Evaluate(graph, input, parameters).floats());
    } else {
      watched.AddOutput(name, graph::Value(watched, input));
      names_.push_back(name);
    }
  }
  plan_ = std::make_unique<cpu::Plan>(watched, 1, weights_, pool);
}

absl::Status Calibrator::Observe(const ImageView& image, const Preprocessing& preprocessing) {
  const View& input = plan_->inputs()[0];
  Preprocess(image, preprocessing,
             {static_cast<int>(input.layout.shape[2]), static_cast<int>(input.layout.shape[3])},
             input.data(), pool_);
  LY_RETURN_IF_ERROR(plan_->Run(pool_, {}));
  std::vector<float> values;
  for (size_t i = 0; i < names_.size(); ++i) {
    const View& seen = plan_->outputs()[i];
    values.resize(ElementCount(seen.layout.shape));
    const kernels::ElementwiseArgs copy(
        kernels::Function::kCopy, seen, seen,
        {values.data(), Layout::Dense(seen.layout.shape, seen.layout.AxisOrder())});
    kernels::ElementwiseSlot().Resolve(copy)->run(copy, pool_);
    if (!observers_.at(names_[i]).Observe(values)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the input of ", names_[i], " is not finite, so it has no scale. Check the weights."));
    }
  }
  return absl::OkStatus();
}

Ranges Calibrator::Result() const {
  Ranges ranges;
  for (const auto& [name, observer] : observers_) {
    if (const std::optional<quant::Range> range = observer.Result()) ranges[name] = *range;
  }
  return ranges;
}

}  // namespace libreyolo::quantize
