#include "libreyolo/backends/torch/functions.h"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "kernels/builtin.h"
#include "kernels/deform/deform.h"
#include "kernels/quant/simulate/simulate.h"

namespace libreyolo::aten {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

ThreadPool& Pool() {
  static auto* const pool = new ThreadPool(at::get_num_threads());
  return *pool;
}

// `operands` are the value, locations and weights, contiguous. `levels` has three numbers for each.
template <class T>
kernels::BasicDeformArgs<T> ArgsOf(const variable_list& operands,
                                   const std::vector<int64_t>& levels) {
  const at::Tensor& value = operands[0];
  const auto side = [&](int operand, int axis) {
    return static_cast<int>(operands[operand].size(axis));
  };
  kernels::BasicDeformArgs<T> args = {
      {side(0, 0), side(0, 1), side(2, 1), side(0, 2), side(0, 3)},
      {value.data_ptr<T>(), value.stride(0), value.stride(1), value.stride(2)},
      operands[1].data_ptr<T>(),
      operands[2].data_ptr<T>()};
  for (size_t i = 0; i < levels.size(); i += 3) {
    args.shape.levels.push_back({static_cast<int>(levels[i]), static_cast<int>(levels[i + 1]),
                                 static_cast<int>(levels[i + 2])});
  }
  const absl::Status valid = kernels::Validate(args);
  TORCH_CHECK(valid.ok(), valid.message());
  const std::vector<int64_t> samples = {side(0, 0), side(2, 1), side(0, 2), args.shape.points(), 2};
  TORCH_CHECK(
      operands[1].sizes() == samples && operands[2].sizes() == at::IntArrayRef(samples).slice(0, 4),
      "locations and weights do not fit the value and its levels");
  return args;
}

void Run(const kernels::DeformArgs& args) {
  kernels::DeformSlot().Resolve(args)->run(args, Pool());
}
void Run(const kernels::DeformBackwardArgs& args) {
  kernels::DeformBackwardSlot().Resolve(args)->run(args, Pool());
}
void Run(const kernels::BasicDeformArgs<double>& args) { kernels::ReferenceDeform(args, Pool()); }
void Run(const kernels::BasicDeformBackwardArgs<double>& args) {
  kernels::ReferenceDeformBackward(args, Pool());
}

template <class T>
struct DeformFunction : torch::autograd::Function<DeformFunction<T>> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& value,
                            const at::Tensor& locations, const at::Tensor& weights,
                            const std::vector<int64_t>& levels) {
    const variable_list operands = {value, locations, weights};
    context->save_for_backward(operands);
    context->saved_data["levels"] = levels;
    kernels::BasicDeformArgs<T> args = ArgsOf<T>(operands, levels);
    at::Tensor output =
        value.new_empty({value.size(0), weights.size(1), value.size(2), value.size(3)});
    args.output = output.data_ptr<T>();
    Run(args);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_gradients) {
    const variable_list operands = context->get_saved_variables();
    const at::Tensor given = output_gradients[0].contiguous();
    variable_list gradients;
    for (const at::Tensor& operand : operands)
      gradients.push_back(operand.new_empty(operand.sizes()));
    Run(kernels::BasicDeformBackwardArgs<T>{
        ArgsOf<T>(operands, context->saved_data["levels"].toIntVector()), given.data_ptr<T>(),
        gradients[0].data_ptr<T>(), gradients[1].data_ptr<T>(), gradients[2].data_ptr<T>()});
    gradients.emplace_back();  // The levels have none.
    return gradients;
  }
};

struct FakeQuantFunction : torch::autograd::Function<FakeQuantFunction> {
  static at::Tensor Simulate(const at::Tensor& x, const std::string& quantizer,
                             const float* gradient) {
    at::Tensor output = x.new_empty(x.sizes());
    quant::Simulation job = {
        {}, x.numel() / x.size(-1), x.size(-1), x.data_ptr<float>(), output.data_ptr<float>()};
    std::memcpy(&job.quantizer, quantizer.data(), sizeof job.quantizer);
    job.output_gradient = gradient;
    kernels::InputSlot(job.quantizer).Resolve(job)->run(job, Pool());
    return output;
  }

  // A context keeps only plain values, so the quantizer comes as its bytes.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::string& quantizer) {
    context->save_for_backward({x});
    context->saved_data["quantizer"] = quantizer;
    return Simulate(x, quantizer, nullptr);
  }

  static variable_list backward(AutogradContext* context, const variable_list& given) {
    return {
        Simulate(context->get_saved_variables()[0], context->saved_data["quantizer"].toStringRef(),
                 given[0].contiguous().data_ptr<float>()),
        {}};
  }
};

}  // namespace

at::Tensor FakeQuant(const at::Tensor& x, const quant::Quantizer& quantizer) {
  kernels::RegisterBuiltinKernels();
  return FakeQuantFunction::apply(
      x.contiguous(), std::string(reinterpret_cast<const char*>(&quantizer), sizeof quantizer));
}

at::Tensor Deform(const at::Tensor& value, const at::Tensor& locations, const at::Tensor& weights,
                  const graph::SampledLevels& levels) {
  kernels::RegisterBuiltinKernels();
  std::vector<int64_t> numbers;
  for (const auto [height, width, points] : levels)
    numbers.insert(numbers.end(), {height, width, points});
  const auto apply = [&]<class T>(T) {
    return DeformFunction<T>::apply(value.contiguous(), locations.contiguous(),
                                    weights.contiguous(), numbers);
  };
  return value.scalar_type() == at::kDouble ? apply(0.0) : apply(0.0f);
}

}  // namespace libreyolo::aten
