// Watching what reaches a model's quantized modules.
#ifndef LIBREYOLO_QUANTIZE_CALIBRATE_H_
#define LIBREYOLO_QUANTIZE_CALIBRATE_H_

#include <string>
#include <vector>

#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/models/family.h"
#include "libreyolo/quantize/states.h"
#include "quant/observer.h"

namespace libreyolo::quantize {

// The images of a dataset's train split (else val) or of a folder. Some may be unreadable.
absl::StatusOr<std::vector<std::string>> CalibrationFiles(const std::filesystem::path& source,
                                                          const std::vector<std::string>& names);

// Runs with the modules' weights rounded and their inputs as they are.
class Calibrator {
 public:
  Calibrator(const graph::Graph& graph, const StateDict& parameters,
             const graph::QuantizedModules& modules, const quant::Observer& observer,
             ThreadPool& pool);

  // Fails, naming the module, if it meets a value that is not finite.
  absl::Status Observe(const ImageView& image, const Preprocessing& preprocessing);

  Ranges Result() const;

 private:
  ThreadPool& pool_;
  std::map<std::string, quant::Observer> observers_;
  std::vector<std::string> names_;  // The module of each of the plan's outputs.
  cpu::Weights weights_;
  std::unique_ptr<cpu::Plan> plan_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_CALIBRATE_H_
