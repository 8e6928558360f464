#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/attention/attention.h"
#include "kernels/gate/random_heads.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

// Sums are reordered and in single precision, and an error in a score is a factor on its weight.
constexpr double kTolerance = 4e-6;

// Each of its leading axes may repeat.
ScoreTerm RandomTerm(Trial& trial, const AttentionArgs& args, Tensor& memory) {
  const int period = trial.Pick({0, 0, 2}), row = args.keys + trial.Pick({0, 3});
  const int64_t plane = int64_t{args.queries} * row;
  memory = RandomTensor(trial.random(), {std::max(args.batch, period), args.heads, plane}, 3);
  return {memory.floats().data(), trial.Pick({0, 1}) * args.heads * plane,
          trial.Pick({0, 1}) * plane, trial.Pick({0, row, row}), period};
}

void Parity(Trial& trial, const KernelSlot<AttentionArgs>::Function& kernel) {
  AttentionArgs args = {.batch = trial.Pick({1, 1, 3}),
                        .heads = trial.Pick({1, 2}),
                        .queries = trial.Size({1, 3, 16, 17, 33, 49, 100}),
                        .keys = trial.Size({1, 7, 16, 33, 49, 64, 150}),
                        .depth = trial.Pick({3, 8, 12, 16, 32, 64, 72})};
  if (trial.round() % 32 == 31) {
    args.queries = trial.Size({1, 600, 1100});  // More than one task holds.
    args.depth = 8;
  }
  args.scale = trial.Pick({1.0f, 8.0f}) / std::sqrt(static_cast<float>(args.depth));
  const auto operand = [&](int tokens) {
    return RandomHeads(trial, args.batch, tokens, args.heads, args.depth);
  };
  const RandomHeads query = operand(args.queries), key = operand(args.keys);
  const RandomHeads value = operand(args.keys), output = operand(args.queries);
  args.query = query.heads;
  args.key = key.heads;
  args.value = value.heads;
  args.output = output.heads;
  if (trial.round() % 8 == 7) *args.query.data = NAN;
  std::ranges::fill(output.memory.floats(), 7);

  Tensor bias, mask;
  if (trial.round() % 2) args.bias = RandomTerm(trial, args, bias);
  if (trial.round() % 3 == 1) {
    args.mask = RandomTerm(trial, args, mask);
    const float hidden_below = trial.Pick({-2.0f, 2.9f});  // The second hides whole rows and tiles.
    for (float& term : mask.floats()) term = term < hidden_below ? -INFINITY : 0;
  }
  trial.Compare(
      absl::StrCat(args.queries, " queries, ", args.keys, " keys, depth ", args.depth), kTolerance,
      output.memory, [&](ThreadPool& pool) { ReferenceAttention(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<AttentionArgs>& AttentionSlot() {
  static auto* const slot = new KernelSlot<AttentionArgs>("attention", ReferenceAttention, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
