// Back ends that go wrong on purpose, for showing that a check notices.
#ifndef LIBREYOLO_TESTING_PLANTED_FAULT_H_
#define LIBREYOLO_TESTING_PLANTED_FAULT_H_

#include <functional>
#include <span>
#include <string>

#include "libreyolo/backends/backend.h"

namespace libreyolo {

// While it lives, the back end `name` is `inner` with hooks around each run. Only one may live at a
// time, and the models that use it must not outlive it.
class PlantedFault {
 public:
  using Hook = std::function<void(std::span<const View> tensors)>;

  explicit PlantedFault(const std::string& name = "faulty", const std::string& inner = "cpu");
  ~PlantedFault();

  Hook on_inputs;   // Optional.
  Hook on_outputs;  // Optional. It may change them.

 private:
  class HookedExecutable;

  const std::string name_;
  const Backend inner_;
};

// Replaces each element of `view`, given its index along `axis`.
void ChangeElements(const View& view, int axis,
                    const std::function<float(float value, int64_t index)>& change);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_PLANTED_FAULT_H_
