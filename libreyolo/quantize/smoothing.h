// Choosing the layers of w8a8, and calibrating their inputs.
#ifndef LIBREYOLO_QUANTIZE_SMOOTHING_H_
#define LIBREYOLO_QUANTIZE_SMOOTHING_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/quantize/states.h"
#include "libreyolo/quantize/watcher.h"
#include "quant/observer.h"

namespace libreyolo::quantize {

// The layers of all the model's networks that gain from int8 and that the manifest does not keep.
std::vector<Module> SelectForW8a8(const ModelParts& model, const Manifest& manifest,
                                  const quant::Policy& policy);

// One scale for a whole input would leave its small channels few levels. So each channel gets a
// factor that brings it part of the way to the largest, and its weights make up for that.
class SmoothingCalibrator final : public Watcher {
 public:
  SmoothingCalibrator(const LoadedModel& model, std::span<const Module> modules);

  // Fixes the factors. A further pass over the images then finds each convolution's range with a
  // copy of `observer`. Without it, a range is that of all the values seen.
  void ObserveRanges(const quant::Observer& observer);

  // Leaves out the modules that no image has reached.
  Smoothings Result() const;

 private:
  struct Channels {
    std::vector<float> Factors() const;
    quant::Range SmoothedRange(const std::vector<float>& factors) const;

    std::vector<float> lows, highs;
    std::vector<double> sums, squares;
    bool linear = false;
    int64_t pixels = 0;
    std::optional<quant::Observer> observer;
  };

  graph::Graph Rewritten(const graph::Graph& graph) const override;
  std::string WatchedModule(const graph::Graph& graph, graph::NodeId id) const override;
  bool Observe(const std::string& module, std::span<float> values) override;

  std::map<std::string, Channels, std::less<>> modules_;
  bool observes_ranges_ = false;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_SMOOTHING_H_
