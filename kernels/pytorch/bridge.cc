// The kernels that the registry chooses, as C functions for compare.py. Arrays are dense.
#include <cstdint>
#include <memory>

#include "kernels/attention/attention.h"
#include "kernels/builtin.h"
#include "kernels/deform/deform.h"
#include "libreyolo/base/cpu.h"

namespace libreyolo::kernels {
namespace {

std::unique_ptr<ThreadPool> pool;

template <class Args>
void Run(KernelSlot<Args>& slot, const Args& args) {
  const ScopedFlushDenormals flush;
  slot.Resolve(args)->run(args, *pool);
}

// `sizes` is batch, tokens, queries, heads, depth, discrete, the number of levels, and each level's
// height, width and points. `arrays` is in the order of the arguments' members.
template <class T>
BasicDeformBackwardArgs<T> DeformArguments(const int* sizes, T* const* arrays) {
  DeformShape shape = {sizes[0],
                       sizes[1],
                       sizes[2],
                       sizes[3],
                       sizes[4],
                       {},
                       sizes[5] ? Sampling::kDiscrete : Sampling::kBilinear};
  for (int i = 0; i < sizes[6]; ++i) {
    shape.levels.push_back({sizes[7 + 3 * i], sizes[8 + 3 * i], sizes[9 + 3 * i]});
  }
  const auto value = BasicHeads<T>::Dense(arrays[0], shape.tokens, shape.heads, shape.depth);
  return {
      {shape, value, arrays[1], arrays[2], arrays[3]}, arrays[4], arrays[5], arrays[6], arrays[7]};
}

}  // namespace

extern "C" {

void start(int threads) {
  RegisterBuiltinKernels();
  pool = std::make_unique<ThreadPool>(threads);
}

void deform_float32(int backward, const int* sizes, float* const* arrays) {
  const DeformBackwardArgs args = DeformArguments(sizes, arrays);
  backward ? Run(DeformBackwardSlot(), args) : Run(DeformSlot(), args.forward);
}

void deform_float64(int backward, const int* sizes, double* const* arrays) {
  const BasicDeformBackwardArgs<double> args = DeformArguments(sizes, arrays);
  backward ? ReferenceDeformBackward(args, *pool) : ReferenceDeform(args.forward, *pool);
}

// `sizes` is batch, tokens, heads, depth and windows. `arrays` is a projection [batch, tokens, 3,
// heads, depth], the output, a bias [heads, tokens, tokens] and a mask [windows, tokens, tokens].
void attention(float scale, const int* sizes, float* const* arrays) {
  const int batch = sizes[0], tokens = sizes[1], heads = sizes[2], depth = sizes[3];
  const int64_t plane = int64_t{tokens} * tokens;
  const auto slice = [&](int i) {
    return Heads::Dense(arrays[0] + i * heads * depth, tokens, 3 * heads, depth);
  };
  Run(AttentionSlot(), {batch,
                        heads,
                        tokens,
                        tokens,
                        depth,
                        scale,
                        slice(0),
                        slice(1),
                        slice(2),
                        Heads::Dense(arrays[1], tokens, heads, depth),
                        {arrays[2], 0, plane, tokens},
                        {arrays[3], plane, 0, tokens, sizes[4]}});
}

}  // extern "C"
}  // namespace libreyolo::kernels
