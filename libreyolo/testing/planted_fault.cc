#include "libreyolo/testing/planted_fault.h"

#include <memory>
#include <utility>

#include "libreyolo/base/status.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {
namespace {

const PlantedFault* current_fault = nullptr;

class HookedSession : public Session {
 public:
  explicit HookedSession(std::unique_ptr<Session> inner) : inner_(std::move(inner)) {
    inputs_ = inner_->inputs();
    steps_ = inner_->steps();
  }

  absl::Status Run(ThreadPool& pool, std::span<double> step_ms) override {
    const View input = inputs_[0].AsFloats();
    if (current_fault->on_inputs) current_fault->on_inputs({&input, 1});
    LY_RETURN_IF_ERROR(inner_->Run(pool, step_ms));
    outputs_ = inner_->outputs();
    if (current_fault->on_outputs) current_fault->on_outputs(FloatOutputs());
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Session> inner_;
};

}  // namespace

class PlantedFault::HookedExecutable : public Executable {
 public:
  explicit HookedExecutable(NetworkSource source)
      : inner_(current_fault->inner_(std::move(source))) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                      ThreadPool& pool) override {
    LY_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, inner_->NewSession(inputs, pool));
    return std::make_unique<HookedSession>(std::move(session));
  }

 private:
  const std::unique_ptr<Executable> inner_;
};

PlantedFault::PlantedFault(const std::string& name, const std::string& inner)
    : name_(name), inner_(BackendNamed(inner).value()) {
  current_fault = this;
  RegisterBackend(name, [](NetworkSource source) -> std::unique_ptr<Executable> {
    return std::make_unique<HookedExecutable>(std::move(source));
  });
}

PlantedFault::~PlantedFault() {
  RegisterBackend(name_, inner_);
  current_fault = nullptr;
}

void ChangeElements(const View& view, int axis,
                    const std::function<float(float value, int64_t index)>& change) {
  const Layout& layout = view.layout;
  for (int64_t element = 0; element < ElementCount(layout.shape); ++element) {
    int64_t rest = element;
    int64_t offset = 0;
    int64_t index_on_axis = 0;
    for (int i = 0; i < layout.rank(); ++i) {
      const int64_t index = rest % layout.shape[i];
      rest /= layout.shape[i];
      offset += index * layout.strides[i];
      if (i == axis) index_on_axis = index;
    }
    view.data()[offset] = change(view.data()[offset], index_on_axis);
  }
}

}  // namespace libreyolo
