#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/deform/deform.h"
#include "kernels/deform/parity.h"
#include "kernels/gate/random_heads.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

// Sums are reordered and in single precision. A location's gradient is a difference of such sums
// over the depth, times a side of the level.
constexpr double kTolerance = 1e-6, kGradientTolerance = 1e-5;

constexpr int kGuard = 16;  // Floats around each output.

DeformShape RandomShape(Trial& trial) {
  DeformShape shape = {.batch = trial.Size({0, 1, 1, 1, 1, 2, 2, 65, 154})};
  const bool many_images = shape.batch > 2;
  shape.queries = many_images ? 2 : trial.Size({1, 5, 17, 70});
  shape.heads = many_images ? 1 : trial.Pick({1, 3, 8});
  shape.depth = trial.Pick({3, 8, 12, 16, 24, 32, 64});
  shape.sampling = trial.round() % 4 == 3 ? Sampling::kDiscrete : Sampling::kBilinear;
  using Points = std::vector<int>;
  for (const int points : trial.Pick<Points>({{2}, {4, 4, 4}, {3, 6, 3}, {6, 6}, {1, 0, 17}})) {
    const int height = trial.Pick({1, 2, 4, 5}), width = trial.Pick({1, 3, 4, 8});
    shape.levels.push_back({height, width, points});
    shape.tokens += height * width;
  }
  return shape;
}

struct Case {
  explicit Case(Trial& trial)
      : shape(RandomShape(trial)),
        value(trial, shape.batch, shape.tokens, shape.heads, shape.depth),
        locations(RandomTensor(trial.random(), {rows(), shape.points(), 2}, 0.7f)),
        weights(RandomTensor(trial.random(), {rows(), shape.points()}, 0.5f)) {
    for (float& location : locations.floats()) {
      location += 0.5f;
      if (trial.random()() % 8 == 0) location = std::round(location * 16) / 16;  // Pixels' edges.
      if (trial.round() % 3 == 2 && trial.random()() % 40 == 0) {
        location = trial.Pick({NAN, INFINITY, -INFINITY, 3e38f, -1e30f, 5e9f, -300.0f});
      }
    }
  }

  int64_t rows() const { return int64_t{shape.batch} * shape.queries * shape.heads; }
  DeformArgs args() const {
    return {shape, value.heads, locations.floats().data(), weights.floats().data()};
  }
  std::string description() const {
    return absl::StrCat("batch ", shape.batch, ", ", shape.heads, " heads of depth ", shape.depth,
                        ", ", shape.points(), " points");
  }

  DeformShape shape;
  RandomHeads value;
  Tensor locations, weights;
};

}  // namespace

void DeformParity(Trial& trial, const KernelSlot<DeformArgs>::Function& kernel) {
  const Case c(trial);
  const Tensor output = RandomTensor(trial.random(), {c.rows() * c.shape.depth + 2 * kGuard});
  DeformArgs args = c.args();
  args.output = output.floats().data() + kGuard;
  trial.Compare(
      c.description(), kTolerance, output, [&](ThreadPool& pool) { ReferenceDeform(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

void DeformBackwardParity(Trial& trial, const KernelSlot<DeformBackwardArgs>::Function& kernel) {
  const Case c(trial);
  const int64_t values = int64_t{c.shape.batch} * c.shape.tokens * c.shape.heads * c.shape.depth;
  const Tensor incoming = RandomTensor(trial.random(), {c.rows(), c.shape.depth});
  const Tensor gradients =
      RandomTensor(trial.random(), {values + 3 * c.weights.size() + 4 * kGuard});
  DeformBackwardArgs args = {c.args(), incoming.floats().data()};
  args.value_gradient = gradients.floats().data() + kGuard;
  args.location_gradient = args.value_gradient + values + kGuard;
  args.weight_gradient = args.location_gradient + c.locations.size() + kGuard;
  trial.Compare(
      c.description(), kGradientTolerance, gradients,
      [&](ThreadPool& pool) { ReferenceDeformBackward(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

KernelSlot<DeformArgs>& DeformSlot() {
  static auto* const slot =
      new KernelSlot<DeformArgs>("ms_deform_attn", ReferenceDeform<float>, DeformParity);
  return *slot;
}

KernelSlot<DeformBackwardArgs>& DeformBackwardSlot() {
  static auto* const slot = new KernelSlot<DeformBackwardArgs>(
      "ms_deform_attn_backward", ReferenceDeformBackward<float>, DeformBackwardParity);
  return *slot;
}

}  // namespace libreyolo::kernels
