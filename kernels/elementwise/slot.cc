#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

// Some order of the axes, with a gap after one of them.
Layout RandomLayout(std::mt19937& random, const Shape& shape) {
  std::vector<int> order = {0, 1, 2};
  if (random() % 2) std::ranges::shuffle(order, random);
  Shape padded = shape;
  padded[random() % 3] += random() % 2;
  return {shape, Layout::Dense(padded, order).strides};
}

double Tolerance(Function function, bool large_inputs) {
  if (function == Function::kLog || function == Function::kSin || function == Function::kHardSwish)
    return 1e-6;
  const bool exponential = function == Function::kExp || function == Function::kSigmoid ||
                           function == Function::kSilu || function == Function::kGelu;
  // Without fused multiply-add, the exponent of e^79 is itself rounded by 4e-6.
  return !exponential ? 0 : large_inputs ? 6e-6 : 1e-6;
}

// The copies that have loops of their own: of planes to pixels, and of every other channel.
void CompareShuffle(Trial& trial, const KernelSlot<ElementwiseArgs>::Function& kernel) {
  const bool interleaves = trial.Pick({false, true});
  const int64_t rows = trial.Pick({1, 2}), length = trial.Size({8, 16, 17, 24, 300});
  const Shape shape = {rows, interleaves ? 3 : 1, length};
  const Tensor from = RandomTensor(trial.random(), {rows, interleaves ? 3 : 2, length}),
               to = RandomTensor(trial.random(), shape);
  const View source = {from.floats().data(), interleaves ? Layout::RowMajor(shape)
                                                         : Layout{shape, {2 * length, 1, 2}, 1}};
  const ElementwiseArgs args(Function::kCopy, source, source,
                             {to.floats().data(), Layout::Dense(shape, std::vector{0, 2, 1})});
  trial.Compare(
      absl::StrCat("a shuffle of ", ShapeText(shape)), 0, to,
      [&](ThreadPool& pool) { ReferenceElementwise(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

void Parity(Trial& trial, const KernelSlot<ElementwiseArgs>::Function& kernel) {
  if (trial.round() % 4 == 0) CompareShuffle(trial, kernel);
  std::mt19937& random = trial.random();
  const auto function = static_cast<Function>(trial.round() % kFunctionCount);
  const Shape shape = {trial.Pick({1, 2, 7}), trial.Pick({1, 2, 7, 8, 17}),
                       trial.Size({1, 2, 7, 8, 17, 300})};
  Shape narrow = shape;
  if (random() % 2) narrow[random() % 3] = 1;
  const Shape room = {2 * ElementCount(shape)};
  const bool large_inputs = trial.Pick({false, false, true});
  const Tensor a = RandomTensor(random, room, large_inputs ? 79 : 5),
               b = RandomTensor(random, room);
  const Tensor output = RandomTensor(random, room);
  a.floats()[0] = NAN;
  const View left = {a.floats().data(), RandomLayout(random, shape)};
  const View right = {b.floats().data(), RandomLayout(random, narrow)};
  const ElementwiseArgs args(function, left, function < Function::kAdd ? left : right,
                             {output.floats().data(), RandomLayout(random, shape)});
  trial.Compare(
      absl::StrCat("function ", function, " on ", ShapeText(shape)),
      Tolerance(function, large_inputs), output,
      [&](ThreadPool& pool) { ReferenceElementwise(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<ElementwiseArgs>& ElementwiseSlot() {
  static auto* const slot =
      new KernelSlot<ElementwiseArgs>("elementwise", ReferenceElementwise, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
