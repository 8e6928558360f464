#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/norm/norm.h"

namespace libreyolo::kernels {
namespace {

constexpr double kTolerance = 2e-5;  // Sums are in fp32, and the exponential is approximate.

void Parity(Trial& trial, const Slot<void(const NormArgs&)>::Function& kernel) {
  const int rows = trial.Size({1, 5, 33, 130}), channels = trial.Size({1, 7, 16, 24, 70});
  const auto random = [&](int count) { return RandomTensor(trial.random(), {count}); };
  const Tensor input = RandomTensor(trial.random(), {rows, channels}, 3),
               gradient = random(rows * (channels + 3)), vectors = random(5 * channels),
               output = random((rows + 2) * channels);
  const auto vector = [&](int i) { return &vectors.floats()[int64_t{i} * channels]; };
  const NormArgs args = {static_cast<NormPass>(trial.round() % 4),
                         trial.Pick({Activation::kNone, Activation::kRelu, Activation::kSilu}),
                         rows,
                         channels,
                         input.floats().data(),
                         gradient.floats().data(),
                         channels + 3,
                         vector(0),
                         vector(1),
                         vector(2),
                         vector(3),
                         vector(4),
                         output.floats().data()};
  trial.Compare(
      absl::StrCat("pass ", trial.round() % 4, " of ", rows, "x", channels), kTolerance, output,
      [&](ThreadPool&) { ReferenceNorm(args); }, [&](ThreadPool&) { kernel(args); });
}

}  // namespace

Slot<void(const NormArgs&)>& NormSlot() {
  static auto* const slot = new Slot<void(const NormArgs&)>("batch_norm", ReferenceNorm, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
