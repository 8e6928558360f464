#include "libreyolo/backends/backend.h"

#include <map>
#include <mutex>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"

namespace libreyolo {
namespace {

struct Registered {
  std::mutex mutex;
  std::map<std::string, Backend, std::less<>> backends;
};

Registered& TheRegistered() {
  static auto* const registered = new Registered;
  return *registered;
}

}  // namespace

float* TensorView::floats() const {
  ABSL_CHECK(dtype == DType::kFloat32);
  return reinterpret_cast<float*>(base) + layout.offset;
}

View TensorView::AsFloats() const { return {floats() - layout.offset, layout}; }

std::span<const View> Session::FloatOutputs() {
  float_outputs_.resize(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    float_outputs_[i].base = outputs_[i].floats() - outputs_[i].layout.offset;
    float_outputs_[i].layout = outputs_[i].layout;  // Reuses the vectors' memory.
  }
  return float_outputs_;
}

void RegisterBackend(std::string_view name, Backend backend) {
  const std::lock_guard lock(TheRegistered().mutex);
  TheRegistered().backends[std::string(name)] = backend;
}

absl::StatusOr<Backend> FindBackend(std::string_view name) {
  const std::lock_guard lock(TheRegistered().mutex);
  const auto found = TheRegistered().backends.find(name);
  if (found != TheRegistered().backends.end()) return found->second;
  return absl::FailedPreconditionError(absl::StrCat(
      "this program has no back end \"", name,
      "\". Use \"cpu\", or for \"torch\" link //libreyolo:torch and call EnableTorch()."));
}

}  // namespace libreyolo
