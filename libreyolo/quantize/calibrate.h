// Watching what reaches a model's quantized modules.
#ifndef LIBREYOLO_QUANTIZE_CALIBRATE_H_
#define LIBREYOLO_QUANTIZE_CALIBRATE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/quantize/states.h"
#include "libreyolo/runtime/loaded_model.h"
#include "quant/observer.h"

namespace libreyolo::quantize {

// A runner for the model's own prediction, so it sees the inputs that deployment sees. The modules'
// weights are rounded, and their inputs are left as they are.
class Calibrator final : public Runner {
 public:
  // Each module gets a copy of `observer`. `model` must outlive this object.
  Calibrator(const LoadedModel& model, graph::QuantizedModules modules,
             const quant::Observer& observer);

  // Fails with DataLoss, naming the module, if it meets a value that is not finite.
  absl::Status Run(int network, ImageSize input, Fill fill, Read read) override;

  Ranges Result() const;

 private:
  void PlanFor(ImageSize input);

  const LoadedModel& model_;
  graph::QuantizedModules modules_;
  std::map<std::string, quant::Observer> observers_;
  cpu::Weights weights_;
  // The plan for the latest input size. The watched values follow the network's own outputs.
  ImageSize planned_size_;
  std::unique_ptr<cpu::Plan> plan_;
  std::vector<std::string> watched_modules_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_CALIBRATE_H_
