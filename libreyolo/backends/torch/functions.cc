#include "libreyolo/backends/torch/functions.h"

#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/stable/c/shim.h>

#include "kernels/builtin.h"
#include "kernels/common/work.h"
#include "kernels/norm/norm.h"
#include "kernels/quant/simulate/simulate.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::aten {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

GpuFunctions on_gpu = {};

// On ATen's threads: they spin between operators, and would starve a pool of our own.
void InParallel(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  const auto run = [](int64_t begin, int64_t end, void* context) {
    for (int64_t i = begin; i < end; ++i) (*static_cast<decltype(task)*>(context))(i);
  };
  TORCH_CHECK(torch_parallel_for(0, count, 1, run, &task) == AOTI_TORCH_SUCCESS, "a kernel failed");
}

// The kernels are chosen first, by the caller: inside a probe it holds the registry's lock.
template <class Args>
void RunEach(kernels::KernelSlot<Args>& slot, int64_t count,
             const std::function<Args(int64_t)>& part) {
  static auto* const alone = new ThreadPool(1);
  std::vector<typename kernels::KernelSlot<Args>::Choice> chosen;
  for (int64_t i = 0; i < count; ++i) chosen.push_back(slot.Resolve(part(i)));
  InParallel(count, [&](int64_t i) { chosen[i]->run(part(i), *alone); });
}

template <class Options>
std::string BytesOf(const Options& options) {  // A context keeps only plain values.
  return {reinterpret_cast<const char*>(&options), sizeof options};
}

template <class Options>
Options FromBytes(const std::string& bytes) {
  Options options;
  std::memcpy(&options, bytes.data(), sizeof options);
  return options;
}

// `all` begins with the value, locations and weights, contiguous. `levels` has three numbers each.
template <class T>
kernels::BasicDeformArgs<T> ArgsOf(const variable_list& all, const std::vector<int64_t>& levels) {
  const at::Tensor& value = all[0];
  const auto side = [&](int operand, int axis) {
    return static_cast<int>(all[operand].size(axis));
  };
  kernels::BasicDeformArgs<T> args = {
      {side(0, 0), side(0, 1), side(2, 1), side(0, 2), side(0, 3)},
      {value.data_ptr<T>(), value.stride(0), value.stride(1), value.stride(2)},
      all[1].data_ptr<T>(),
      all[2].data_ptr<T>()};
  for (size_t i = 0; i < levels.size(); i += 3) {
    args.shape.levels.push_back({static_cast<int>(levels[i]), static_cast<int>(levels[i + 1]),
                                 static_cast<int>(levels[i + 2])});
  }
  const absl::Status valid = kernels::Validate(args);
  TORCH_CHECK(valid.ok(), valid.message());
  const std::vector<int64_t> samples = {side(0, 0), side(2, 1), side(0, 2), args.shape.points(), 2};
  TORCH_CHECK(all[1].sizes() == samples && all[2].sizes() == at::IntArrayRef(samples).slice(0, 4),
              "locations and weights do not fit the value and its levels");
  return args;
}

// The operands are followed by the output, or by its gradient and then theirs.
template <class T>
void RunDeform(const variable_list& all, const std::vector<int64_t>& levels) {
  const bool forward = all.size() == 4;
  const auto args_of = [&](const variable_list& tensors) {
    kernels::BasicDeformBackwardArgs<T> args = {ArgsOf<T>(tensors, levels)};
    const auto data = [&](int i) { return forward ? nullptr : tensors[i].data_ptr<T>(); };
    if (forward) args.forward.output = tensors[3].data_ptr<T>();
    return decltype(args){args.forward, data(3), data(4), data(5), data(6)};
  };
  const kernels::BasicDeformBackwardArgs<T> whole = args_of(all);
  if constexpr (std::is_same_v<T, double>) {
    ThreadPool alone(1);
    forward ? ReferenceDeform(whole.forward, alone) : ReferenceDeformBackward(whole, alone);
  } else if (all[0].is_cpu()) {
    std::vector<kernels::DeformBackwardArgs> images;
    for (int64_t i = 0; i < all[0].size(0); ++i) {
      variable_list parts;
      for (const at::Tensor& tensor : all) parts.push_back(tensor.narrow(0, i, 1));
      images.push_back(args_of(parts));
    }
    forward
        ? RunEach<kernels::DeformArgs>(kernels::DeformSlot(), std::ssize(images),
                                       [&](int64_t i) { return images[i].forward; })
        : RunEach<kernels::DeformBackwardArgs>(kernels::DeformBackwardSlot(), std::ssize(images),
                                               [&](int64_t i) { return images[i]; });
  } else if (!(forward ? on_gpu.deform(whole.forward) : on_gpu.deform_backward(whole))) {
    variable_list copies;
    for (const at::Tensor& tensor : all) copies.push_back(tensor.cpu());
    RunDeform<T>(copies, levels);
    for (size_t i = forward ? 3 : 4; i < all.size(); ++i) all[i].copy_(copies[i]);
  }
}

template <class T>
struct DeformFunction : torch::autograd::Function<DeformFunction<T>> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& value,
                            const at::Tensor& locations, const at::Tensor& weights,
                            const std::vector<int64_t>& levels) {
    context->save_for_backward({value, locations, weights});
    context->saved_data["levels"] = levels;
    at::Tensor output =
        value.new_empty({value.size(0), weights.size(1), value.size(2), value.size(3)});
    RunDeform<T>({value, locations, weights, output}, levels);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& given) {
    variable_list all = context->get_saved_variables();
    all.push_back(given[0].contiguous());
    for (int i = 0; i < 3; ++i) all.push_back(all[i].new_empty(all[i].sizes()));
    RunDeform<T>(all, context->saved_data["levels"].toIntVector());
    return {all[4], all[5], all[6], {}};
  }
};

// Given `gradient`, returns that of `x`. Both are contiguous.
at::Tensor Simulate(const at::Tensor& x, const graph::FakeQuantOptions& options,
                    const at::Tensor& gradient) {
  const quant::Quantizer& quantizer = options.quantizer;
  at::Tensor output = x.new_empty(x.sizes());
  const int64_t columns = x.size(-1), rows = x.numel() / columns;
  const auto job = [&](int64_t begin, int64_t end) {
    quant::Simulation part = {quantizer, end - begin, columns,
                              x.data_ptr<float>() + begin * columns,
                              output.data_ptr<float>() + begin * columns};
    if (gradient.defined()) part.output_gradient = gradient.data_ptr<float>() + begin * columns;
    return part;
  };
  if (!x.is_cpu()) {
    if (on_gpu.simulate(job(0, rows))) return output;
    return Simulate(x.cpu(), options, gradient.defined() ? gradient.cpu() : gradient)
        .to(x.device());
  }
  const bool needs_all_rows = quantizer.code == quant::Code::kNvfp4 && quantizer.tensor_amax < 0;
  const int64_t step = needs_all_rows ? rows : kernels::DivideUp<int64_t>(1 << 15, columns);
  kernels::SimulateSlot& slot =
      options.of_weights ? kernels::WeightSlot(quantizer) : kernels::InputSlot(quantizer);
  RunEach<quant::Simulation>(slot, kernels::DivideUp(rows, step), [&](int64_t i) {
    return job(i * step, std::min(rows, (i + 1) * step));
  });
  return output;
}

struct FakeQuantFunction : torch::autograd::Function<FakeQuantFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const graph::FakeQuantOptions& options) {
    context->save_for_backward({x});
    context->saved_data["options"] = BytesOf(options);
    return Simulate(x, options, {});
  }

  static variable_list backward(AutogradContext* context, const variable_list& given) {
    return {
        Simulate(context->get_saved_variables()[0],
                 FromBytes<graph::FakeQuantOptions>(context->saved_data["options"].toStringRef()),
                 given[0].contiguous()),
        {}};
  }
};

// Runs passes over blocks of the pixels of a channels-last map. The blocks do not depend on the
// number of threads, so neither do the sums.
class NormPasses {
 public:
  NormPasses(const at::Tensor& x, kernels::Activation activation)
      : args{.activation = activation,
             .channels = static_cast<int>(x.size(1)),
             .input = x.data_ptr<float>()},
        rows(x.numel() / args.channels),
        step(kernels::DivideUp(1 << 15, args.channels)),
        blocks(kernels::DivideUp(rows, step)),
        kernel_(kernels::NormSlot().Resolve(args)),
        sums_(blocks * 2 * args.channels) {}

  kernels::NormArgs Block(kernels::NormPass pass, int64_t block) {
    kernels::NormArgs part = args;
    const int64_t first = block * step;
    part.pass = pass;
    part.rows = static_cast<int>(std::min(step, rows - first));
    part.input += first * part.channels;
    if (part.gradient) part.gradient += first * part.gradient_stride;
    part.output = part.sums() ? SumsOf(block) : part.output + first * part.channels;
    return part;
  }

  void Run(kernels::NormPass pass) {
    InParallel(blocks, [&](int64_t block) { kernel_->run(Block(pass, block)); });
  }

  float* SumsOf(int64_t block) { return &sums_[block * 2 * args.channels]; }

  // Each block is measured around its own mean, so that nothing cancels.
  void Moments(std::vector<double>& means, std::vector<double>& variances) {
    const int64_t channels = args.channels;
    std::vector<float> centres(blocks * channels);
    InParallel(blocks, [&](int64_t block) {
      kernels::NormArgs part = Block(kernels::NormPass::kMoments, block);
      float* centre = &centres[block * channels];
      part.centre = centre;
      kernel_->run(part);
      for (int c = 0; c < channels; ++c) centre[c] = part.output[c] / static_cast<float>(part.rows);
      kernel_->run(part);
    });
    means.assign(channels, 0);
    variances.assign(channels, 0);
    for (int64_t block = 0; block < blocks; ++block) {
      const auto count = static_cast<double>(std::min(step, rows - block * step));
      const float* sums = SumsOf(block);
      for (int c = 0; c < channels; ++c) {
        const double centre = centres[block * channels + c];
        means[c] += count * centre + sums[c];
        variances[c] += sums[channels + c] + centre * (2 * sums[c] + count * centre);
      }
    }
    for (int c = 0; c < channels; ++c) {
      means[c] /= static_cast<double>(rows);
      variances[c] = std::max(variances[c] / static_cast<double>(rows) - means[c] * means[c], 0.0);
    }
  }

  kernels::NormArgs args;
  const int64_t rows, step, blocks;

 private:
  const kernels::Slot<void(const kernels::NormArgs&)>::Choice kernel_;
  std::vector<float> sums_;
};

struct NormFunction : torch::autograd::Function<NormFunction> {
  // `stored` has the running mean and variance. As a pointer, autograd does not look into it.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias, const at::Tensor* stored,
                            graph::BatchNormOptions options, kernels::Activation activation) {
    NormPasses passes(x, activation);
    std::vector<double> means, variances;
    passes.Moments(means, variances);
    const int64_t channels = x.size(1);
    const at::Tensor kept = x.new_empty({3, channels});
    float *centre = kept.data_ptr<float>(), *scale = centre + channels, *inverse = scale + channels;
    const double unbias = static_cast<double>(passes.rows) /
                          static_cast<double>(std::max<int64_t>(passes.rows - 1, 1));
    float *running_mean = stored[0].data_ptr<float>(),
          *running_variance = stored[1].data_ptr<float>();
    const float* weights = weight.data_ptr<float>();
    for (int c = 0; c < channels; ++c) {
      centre[c] = static_cast<float>(means[c]);
      inverse[c] = static_cast<float>(1 / std::sqrt(variances[c] + options.eps));
      scale[c] = weights[c] * inverse[c];
      running_mean[c] = std::lerp(running_mean[c], centre[c], options.momentum);
      running_variance[c] = std::lerp(running_variance[c],
                                      static_cast<float>(variances[c] * unbias), options.momentum);
    }
    at::Tensor output = at::empty_like(x);
    passes.args.centre = centre;
    passes.args.scale = scale;
    passes.args.shift = bias.data_ptr<float>();
    passes.args.output = output.data_ptr<float>();
    passes.Run(kernels::NormPass::kApply);
    context->save_for_backward({x, bias, kept});
    context->saved_data["activation"] = static_cast<int64_t>(activation);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& given) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    NormPasses passes(x,
                      static_cast<kernels::Activation>(context->saved_data["activation"].toInt()));
    const int64_t channels = x.size(1), pixel = given[0].stride(3), row = pixel * x.size(3);
    // The gradient of a concatenation's part is a range of channels, which is read in place.
    const bool in_place = given[0].strides() == at::IntArrayRef{row * x.size(2), 1, row, pixel};
    const at::Tensor gradient =
        in_place ? given[0] : given[0].contiguous(at::MemoryFormat::ChannelsLast);
    const float *centre = saved[2].data_ptr<float>(), *scale = centre + channels,
                *inverse = scale + channels;
    const at::Tensor of_x = at::empty_like(x), of_weight = x.new_empty({channels}),
                     of_bias = x.new_empty({channels});
    std::vector<float> slope(channels), offset(channels);
    kernels::NormArgs& args = passes.args;
    args = {args.pass,
            args.activation,
            0,
            args.channels,
            args.input,
            gradient.data_ptr<float>(),
            in_place ? pixel : channels,
            centre,
            scale,
            saved[1].data_ptr<float>(),
            slope.data(),
            offset.data(),
            of_x.data_ptr<float>()};
    passes.Run(kernels::NormPass::kGradientSums);
    std::vector<double> sums(2 * channels);
    for (int64_t block = 0; block < passes.blocks; ++block)
      std::ranges::transform(sums, std::span(passes.SumsOf(block), sums.size()), sums.begin(),
                             std::plus());
    float *by_weight = of_weight.data_ptr<float>(), *by_bias = of_bias.data_ptr<float>();
    for (int c = 0; c < channels; ++c) {
      by_bias[c] = static_cast<float>(sums[c]);
      by_weight[c] = static_cast<float>(sums[channels + c] * inverse[c]);
      const float share = -scale[c] / static_cast<float>(passes.rows);
      slope[c] = share * by_weight[c] * inverse[c];
      offset[c] = share * by_bias[c];
    }
    passes.Run(kernels::NormPass::kInputGradient);
    return {of_x, of_weight, of_bias, {}, {}, {}};
  }
};

}  // namespace

void RegisterGpuFunctions(const GpuFunctions& functions) { on_gpu = functions; }

at::Tensor FakeQuant(const at::Tensor& x, const graph::FakeQuantOptions& options) {
  kernels::RegisterBuiltinKernels();
  // With one scale for all values, a feature map can stay channels last.
  const bool map = x.dim() == 4 && options.quantizer.scale != 0;
  const at::Tensor rounded = FakeQuantFunction::apply(
      (map ? x.permute({0, 2, 3, 1}) : x).to(at::kFloat).contiguous(), options);
  return map ? rounded.permute({0, 3, 1, 2}) : rounded;
}

at::Tensor Deform(const at::Tensor& value, const at::Tensor& locations, const at::Tensor& weights,
                  const graph::SampledLevels& levels) {
  kernels::RegisterBuiltinKernels();
  if (!value.is_cpu()) {
    at::Tensor provided = on_gpu.provided_deform(value, locations, weights, levels);
    if (provided.defined()) return provided;
  }
  std::vector<int64_t> numbers;
  for (const auto [height, width, points] : levels)
    numbers.insert(numbers.end(), {height, width, points});
  const auto apply = [&]<class T>(T) {
    const auto dense = [](const at::Tensor& x) {
      return x.to(c10::CppTypeToScalarType<T>()).contiguous();
    };
    return DeformFunction<T>::apply(dense(value), dense(locations), dense(weights), numbers);
  };
  return value.scalar_type() == at::kDouble ? apply(0.0) : apply(0.0f);
}

at::Tensor NormalizeBatch(const std::vector<at::Tensor>& operands, graph::BatchNormOptions options,
                          kernels::Activation activation) {
  kernels::RegisterBuiltinKernels();
  return NormFunction::apply(operands[0].contiguous(at::MemoryFormat::ChannelsLast), operands[1],
                             operands[2], &operands[3], options, activation);
}

}  // namespace libreyolo::aten
