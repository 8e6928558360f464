#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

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

// Draws a case, and gives `compare` its arguments, its description and the memory of its query,
// key, value and output.
template <class Compare>
void WithRandomCase(Trial& trial, Compare compare) {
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
  compare(args, absl::StrCat(args.queries, " queries, ", args.keys, " keys, depth ", args.depth),
          std::array{query.memory, key.memory, value.memory, output.memory});
}

void Parity(Trial& trial, const KernelSlot<AttentionArgs>::Function& kernel) {
  WithRandomCase(trial, [&](const AttentionArgs& args, const auto& description, auto memory) {
    trial.Compare(
        description, kTolerance, memory[3],
        [&](ThreadPool& pool) { ReferenceAttention(args, pool); },
        [&](ThreadPool& pool) { kernel(args, pool); });
  });
}

void Bf16Parity(Trial& trial, const KernelSlot<Bf16AttentionArgs>::Function& kernel) {
  constexpr double kBf16Tolerance = 1e-2;  // The weights and the output keep 8 bits.
  WithRandomCase(trial, [&](const AttentionArgs& floats, const auto& description, auto memory) {
    const auto whole = [&](int i) {
      const int size = static_cast<int>(memory[i].size());
      return FeatureMap{memory[i].floats().data(), 1, 1, 1, size, size, size};
    };
    std::array<Storage, 4> storages;
    for (int i = 0; i < 4; ++i) {
      storages[i] = trial.Pick({Storage::kFloat, Storage::kBf16});
      NarrowCopy(whole(i), Storage::kBf16).WidenTo(whole(i));  // Rounding these loses nothing.
    }
    const auto run = [&](const auto& function, ThreadPool& pool) {
      Bf16AttentionArgs args = {floats, storages[0], storages[1], storages[2], storages[3]};
      AttentionArgs& on = args.attention;
      std::deque<NarrowCopy> copies;
      for (int i = 0; Heads* heads : {&on.query, &on.key, &on.value, &on.output}) {
        const FeatureMap& copy = copies.emplace_back(whole(i), storages[i]).map();
        heads->data = reinterpret_cast<float*>(copy.Bytes(0, 0) + (heads->data - whole(i).data) *
                                                                      SizeOf(copy.storage));
        ++i;
      }
      function(args, pool);
      copies.back().WidenTo(whole(3));
    };
    trial.Compare(
        description, kBf16Tolerance, memory[3],
        [&](ThreadPool& pool) { run(ReferenceBf16Attention, pool); },
        [&](ThreadPool& pool) { run(kernel, pool); });
  });
}

}  // namespace

KernelSlot<Bf16AttentionArgs>& Bf16AttentionSlot() {
  static auto* const slot =
      new KernelSlot<Bf16AttentionArgs>("bf16_attention", ReferenceBf16Attention, Bf16Parity);
  return *slot;
}

KernelSlot<AttentionArgs>& AttentionSlot() {
  static auto* const slot = new KernelSlot<AttentionArgs>("attention", ReferenceAttention, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
