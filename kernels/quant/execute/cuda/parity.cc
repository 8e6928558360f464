#include "kernels/quant/execute/cuda/parity.h"

#include <algorithm>

#include "kernels/common/test_data.h"
#include "quant/packing.h"

namespace libreyolo::kernels::cuda {
namespace {

template <class T>
T* Data(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.bytes().data());
}

// `run` fills `got`, which must then be near `want`.
void Expect(Trial& trial, double tolerance, const Tensor& want, const Tensor& got,
            const std::function<void()>& run) {
  const Tensor compared = Tensor::Zeros(DType::kFloat32, want.shape());
  const auto take = [&](const Tensor& tensor) {
    std::ranges::copy(tensor.ToFloat32().floats(), compared.floats().begin());
  };
  trial.Compare(
      ShapeText(want.shape()), tolerance, compared, [&](ThreadPool&) { take(want); },
      [&](ThreadPool&) {
        run();
        take(got);
      });
}

Tensor InE4M3(const Tensor& values, float scale) {
  return quant::PackedWeight::Of(values, {.code = quant::Code::kE4M3, .scale = scale}).codes;
}

}  // namespace

void Compare(Trial& trial, const std::function<void(Unpacking)>& kernel) {
  const auto q = trial.Pick<quant::Quantizer>({{quant::Code::kGroupedInt, 128, 4},
                                               {quant::Code::kGroupedInt, 64, 2},
                                               {quant::Code::kNvfp4, 16, 4},
                                               {quant::Code::kMxfp4, 32, 4}});
  const auto packed = quant::PackedWeight::Of(
      RandomTensor(trial.random(), {trial.Size({1, 7}), trial.Size({1, 17, 130})}), q);
  const Tensor factors = packed.Factors(), got = Tensor::Zeros(DType::kFloat32, packed.shape);
  Expect(trial, 0, packed.Unpacked(), got, [&] {
    kernel({q, packed.shape[0], packed.shape[1], Data<unsigned char>(packed.codes),
            Data<float>(factors), Data<float>(got)});
  });
}

void Compare(Trial& trial, const std::function<void(Fp8Cast)>& kernel) {
  const Tensor input =
      RandomTensor(trial.random(), {1, trial.Size({1, 33, 700})}, trial.Pick({0.01f, 200.0f}))
          .Narrowed(DType::kFloat16);
  const Tensor got = Tensor::Zeros(DType::kFloat8E4M3, input.shape());
  Expect(trial, 0, InE4M3(input, 0.25f), got,
         [&] { kernel({input.size(), Data<unsigned short>(input), 4, Data<unsigned char>(got)}); });
}

void Compare(Trial& trial, const std::function<void(Fp8Epilogue)>& kernel) {
  const int rows = trial.Size({1, 9}), columns = trial.Size({1, 33, 300});
  const Tensor input = RandomTensor(trial.random(), {rows, columns}, 100),
               scales = RandomTensor(trial.random(), {columns}),
               bias = RandomTensor(trial.random(), {columns});
  const Tensor want = Tensor::Zeros(DType::kFloat32, input.shape()),
               got = Tensor::Zeros(DType::kFloat16, input.shape());
  const bool biased = trial.Pick({false, true});
  for (int i = 0; i < want.size(); ++i)
    want.floats()[i] = input.floats()[i] * scales.floats()[i % columns] +
                       (biased ? bias.floats()[i % columns] : 0);
  Expect(trial, 0, want.Narrowed(DType::kFloat16), got, [&] {
    kernel({rows, columns, Data<float>(input), Data<float>(scales),
            biased ? Data<float>(bias) : nullptr, Data<unsigned short>(got)});
  });
}

void Compare(Trial& trial, const std::function<void(Fp8Gemm)>& kernel, bool tensorwise) {
  constexpr double kTolerance = 4e-3;  // The result is fp16, and tensor cores shorten their sums.
  const int rows = trial.Size({1, 9, 33}), depth = trial.Size({16, 32, 96}),
            columns = trial.Size({16, 32, 80});
  const Tensor input = RandomTensor(trial.random(), {rows, depth}).Narrowed(DType::kFloat16),
               weights = InE4M3(RandomTensor(trial.random(), {columns, depth}), 1);
  const Tensor scales = RandomTensor(trial.random(), {columns}, 0.1f),
               bias = RandomTensor(trial.random(), {columns});
  const Tensor left = InE4M3(input, 0.25f).ToFloat32(), right = weights.ToFloat32();
  const Tensor want = Tensor::Zeros(DType::kFloat32, {rows, columns}),
               got = Tensor::Zeros(DType::kFloat16, want.shape());
  for (int i = 0; i < want.size(); ++i) {
    double sum = 0;
    for (int k = 0; k < depth; ++k)
      sum += left.floats()[i / columns * depth + k] * right.floats()[i % columns * depth + k];
    want.floats()[i] = static_cast<float>(sum) * scales.floats()[tensorwise ? 0 : i % columns] +
                       bias.floats()[i % columns];
  }
  Expect(trial, kTolerance, want, got, [&] {
    kernel({rows, depth, columns, Data<unsigned short>(input), 4, Data<unsigned char>(weights),
            Data<float>(scales), Data<float>(bias), Data<unsigned short>(got), tensorwise});
  });
}

}  // namespace libreyolo::kernels::cuda
