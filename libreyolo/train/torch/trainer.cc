#include "libreyolo/train/torch/trainer.h"

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <c10/core/DeviceGuard.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/backends/torch/functions.h"
#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/backends/torch/session.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/train/torch/losses.h"
#include "libreyolo/train/torch/process_group.h"

namespace libreyolo::train {
namespace {

using graph::NodeId;
using graph::Op;

// Runs each BatchNorm that learns, and the activation after it, as one function of ours.
void FuseNorms(aten::Interpreter& interpreter) {
  const graph::Graph& graph = interpreter.graph();
  const std::vector<std::vector<NodeId>> readers = graph.Readers();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kBatchNorm || !graph[id].get<graph::BatchNormOptions>().training)
      continue;
    const NodeId reader = readers[id].size() == 1 && readers[id][0] >= 0 ? readers[id][0] : id;
    const kernels::Activation activation =
        graph[reader].op == Op::kSilu   ? kernels::Activation::kSilu
        : graph[reader].op == Op::kRelu ? kernels::Activation::kRelu
                                        : kernels::Activation::kNone;
    interpreter.Replace(
        activation == kernels::Activation::kNone ? id : reader,
        {graph[id].inputs, [activation, options = graph[id].get<graph::BatchNormOptions>()](
                               const std::vector<at::Tensor>& operands, int64_t) {
           return aten::NormalizeBatch(operands, options, activation);
         }});
  }
}

at::Tensor InputOf(const graph::Node& input, const StepInput& step_input) {
  if (input.name == "noisy_classes") return aten::ToAten(step_input.denoising->class_ids);
  if (input.name == "noisy_boxes") return aten::ToAten(step_input.denoising->boxes);
  constexpr std::string_view kKeep = "keep.";
  double rate = 0;
  if (!input.name.starts_with(kKeep) || !absl::SimpleAtod(input.name.substr(kKeep.size()), &rate))
    return aten::ToAten(step_input.batch.images).permute({0, 3, 1, 2});
  if (!step_input.draw) return at::zeros({1}).add_(1);
  const Shape shape = ShapeForBatch(input.dims, step_input.batch.images.shape()[0]);
  return aten::ToAten(step_input.draw(shape)).ge_(rate).div_(1 - rate);
}

// Thrown when another process has gone.
struct PeerLost {
  std::string cause;
};

// All tensors are views of a few long ones, trained groups first. So a step of the optimiser or of
// the average is a few operators, and the gradients are exchanged in one piece.
class TorchTrainer : public Trainer {
 public:
  explicit TorchTrainer(TrainerOptions options)
      : options_(std::move(options)),
        settings_(options_.settings),
        device_(aten::ToAten(options_.device)),
        type_(options_.float64 ? at::kDouble : at::kFloat) {
    // LibTorch's own default ignores a container's CPU quota, but obeys OMP_NUM_THREADS.
    at::set_num_threads(settings_.threads > 0
                            ? settings_.threads
                            : std::min(at::get_num_threads(), DefaultThreadCount()));
    const c10::DeviceGuard on_device(device_);
    int64_t size = 0;
    const auto place = [&](const std::string& name) {
      const auto& tensor = *options_.weights.Find(name);
      if (places_.try_emplace(name, size, tensor.shape()).second)
        size += (tensor.size() + 15) / 16 * 16;
    };
    for (const Group& group : options_.groups) {
      group_starts_.push_back(size);
      for (const std::string& name : group.names) place(name);
    }
    group_starts_.push_back(size);
    const auto zeros = [&] { return at::zeros({size}, at::device(device_).dtype(type_)); };
    gradients_ = zeros();
    first_moments_ = zeros();
    if (settings_.optimizer != "sgd") second_moments_ = zeros();
    for (const auto& [name, tensor] : options_.weights) place(name);
    Fill(weights_ = zeros(), std::exchange(options_.weights, {}));
    if (!options_.average.empty()) Fill(average_ = zeros(), std::exchange(options_.average, {}));
    for (const auto& [name, where] : places_) {
      // With a version counter of its own, since BatchNorm updates its statistics in place.
      at::Tensor& leaf = leaves_[name] = ViewOf(weights_, name).variable_data();
      if (where.first < gradients_.size(0))
        leaf.requires_grad_().mutable_grad() = ViewOf(gradients_, name);
    }
    loss_scale_ = scales_loss() ? 65536 : 1;
    WithPeers([&] { sum_ = InitProcessGroup(options_.world, device_); });
  }

  absl::StatusOr<Losses> Differentiate(const StepInput& step_input) override {
    Losses losses;
    LY_RETURN_IF_ERROR(Run([&] {
      const std::map<std::string, at::Tensor> outputs =
          Forward(options_.build(step_input), step_input,
                  [&](const std::string& name) { return leaves_.at(name); });
      std::vector<at::Tensor> values;
      for (const auto& [name, output] : outputs) values.push_back(output.detach().sum());
      if (Sum(!std::isfinite(at::stack(values).sum().item<double>())) > 0)
        return absl::AbortedError("the network's output is not finite.");
      const Terms terms = ComputeLoss({outputs, step_input, options_, [&](double count) {
                                         return std::max(Sum(count) / options_.world.size, 1.0);
                                       }});
      values.clear();
      for (const auto& [name, term] : terms) values.push_back(term);
      gradients_.zero_();
      at::stack(values).sum().mul(loss_scale_).backward();
      const at::Tensor shown =
          at::stack(values).detach().cpu().to(at::kDouble).div(options_.world.size);
      Sum(shown);
      Sum(gradients_);
      if (const double excess = loss_scale_ * options_.world.size; excess != 1)
        gradients_.div_(excess);
      norm_ = gradients_.norm().item<double>();
      for (const auto& [name, term] : terms)
        losses.emplace_back(name, shown[std::ssize(losses)].item<double>());
      const bool may_overflow = scales_loss() && loss_scale_ > 1e-4;
      return std::isfinite(shown.sum().item<double>()) && (std::isfinite(norm_) || may_overflow)
                 ? absl::OkStatus()
                 : absl::AbortedError("the loss or its gradient is not finite.");
    }));
    return losses;
  }

  absl::Status Update(double lr, double momentum, double decay) override {
    return Run([&] {
      if (!std::isfinite(norm_)) {  // fp16 overflowed, so this step only finds the scale.
        loss_scale_ /= 2;
        return absl::OkStatus();
      }
      if (++steps_ % 2000 == 0 && scales_loss()) loss_scale_ *= 2;
      if (settings_.clip_max_norm > 0 && norm_ > settings_.clip_max_norm)
        gradients_.mul_(settings_.clip_max_norm / (norm_ + 1e-6));
      for (size_t i = 0; i < options_.groups.size(); ++i)
        Step(i, lr * options_.groups[i].lr_factor, momentum);
      if (average_.defined()) average_.lerp_(weights_, 1 - decay);
      return absl::OkStatus();
    });
  }

  absl::Status MeasureStatistics(const Batch& batch, int index) override {
    return Run([&] {
      const at::NoGradGuard no_gradients;
      const at::Tensor& published = average_.defined() ? average_ : weights_;
      Forward(WithMomentum(options_.build({batch}), 1 / static_cast<float>(index + 1)), {batch},
              [&](const std::string& name) { return ViewOf(published, name); });
      return absl::OkStatus();
    });
  }

  absl::StatusOr<bool> Any(bool flag) override {
    LY_RETURN_IF_ERROR(Run([&] {
      flag = Sum(flag) > 0;
      return absl::OkStatus();
    }));
    return flag;
  }

  absl::Status ShareStatistics() override {
    return Run([&] {
      for (const at::Tensor& all : {weights_, average_}) {
        if (options_.world.size == 1 || !all.defined()) continue;
        const at::Tensor mean = all.div(options_.world.size);
        Sum(mean);
        for (const auto& [name, where] : places_) {
          if (name.ends_with(".running_mean") || name.ends_with(".running_var"))
            ViewOf(all, name).copy_(ViewOf(mean, name));
        }
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<StateDict> Copy(Part part) const override {
    StateDict copies;
    LY_RETURN_IF_ERROR(aten::Guarded([&] {
      const at::Tensor all = std::array{weights_, average_, gradients_, first_moments_,
                                        second_moments_}[static_cast<int>(part)];
      const at::Tensor on_host = all.defined() ? all.cpu().to(at::kFloat) : at::zeros({0});
      for (const auto& [name, where] : places_) {
        if (where.first >= on_host.size(0)) continue;
        const at::Tensor view = ViewOf(on_host, name);
        copies.Set(name,
                   libreyolo::Tensor::FromFloats(
                       where.second, {view.data_ptr<float>(), static_cast<size_t>(view.numel())}));
      }
      return absl::OkStatus();
    }));
    return copies;
  }

  absl::Status Restore(const StateDict& first_moments, const StateDict& second_moments,
                       int64_t steps) override {
    return Run([&] {
      Fill(first_moments_, first_moments);
      if (second_moments_.defined()) Fill(second_moments_, second_moments);
      steps_ = steps;
      return absl::OkStatus();
    });
  }

  int64_t steps() const override { return steps_; }

  static absl::Status Guarded(absl::FunctionRef<absl::Status()> work) {
    try {
      return aten::Guarded(work);
    } catch (const PeerLost& lost) {
      return absl::CancelledError(absl::StrCat(
          "another process of this run has ended or cannot be reached (", lost.cause, ")."));
    }
  }

 private:
  bool scales_loss() const { return options_.autocast && settings_.amp_dtype == "float16"; }

  absl::Status Run(absl::FunctionRef<absl::Status()> work) const {
    return Guarded([&] {
      const c10::DeviceGuard on_device(device_);
      return work();
    });
  }

  static void WithPeers(absl::FunctionRef<void()> exchange) {
    try {
      exchange();
    } catch (const std::exception& error) {
      const std::string cause = error.what();
      throw PeerLost{cause.substr(0, cause.find('\n'))};
    }
  }

  void Sum(const at::Tensor& tensor) const {
    WithPeers([&] { sum_(tensor); });
  }

  double Sum(double value) const {
    const at::Tensor one = at::zeros({1}, at::kDouble).fill_(value);
    Sum(one);
    return one.item<double>();
  }

  at::Tensor ViewOf(const at::Tensor& all, const std::string& name) const {
    const auto& [start, shape] = places_.at(name);
    return all.narrow(0, start, ElementCount(shape)).view(shape);
  }

  void Fill(const at::Tensor& all, const StateDict& values) const {
    for (const auto& [name, tensor] : values) ViewOf(all, name).copy_(aten::ToAten(tensor));
  }

  std::map<std::string, at::Tensor> Forward(graph::Graph graph, const StepInput& step_input,
                                            const aten::Interpreter::Parameters& parameters) const {
    aten::Interpreter interpreter(std::move(graph), parameters, device_, type_);
    if (device_.is_cpu() && !options_.autocast && !options_.float64) FuseNorms(interpreter);
    const auto placed = [&](const at::Tensor& x) {
      return x.to(device_, x.is_floating_point() ? type_ : x.scalar_type());
    };
    std::vector<at::Tensor> inputs;
    for (const graph::Port& input : interpreter.graph().inputs())
      inputs.push_back(placed(InputOf(interpreter.graph()[input.node], step_input)));

    at::autocast::set_autocast_dtype(device_.type(),
                                     settings_.amp_dtype == "float16" ? at::kHalf : at::kBFloat16);
    at::autocast::set_autocast_enabled(device_.type(), options_.autocast);
    const absl::Cleanup end_autocast = [&] {
      at::autocast::set_autocast_enabled(device_.type(), false);
      at::autocast::clear_cache();
    };
    std::map<std::string, at::Tensor> outputs;
    for (const at::Tensor& output : interpreter.Run(inputs))
      outputs.emplace(interpreter.graph().outputs()[outputs.size()].name, output.to(type_));
    return outputs;
  }

  // Nesterov's SGD, Adam or AdamW.
  void Step(size_t group, double lr, double momentum) {
    constexpr double kFirstDecay = 0.9, kSecondDecay = 0.999;
    const auto part = [&](const at::Tensor& all) {
      return all.slice(0, group_starts_[group], group_starts_[group + 1]);
    };
    const at::Tensor weights = part(weights_), gradient = part(gradients_),
                     first = part(first_moments_);
    const double decay = options_.groups[group].weight_decay;
    if (decay > 0)
      settings_.optimizer == "adamw" ? weights.mul_(1 - lr * decay) : gradient.add_(weights, decay);
    if (settings_.optimizer == "sgd") {
      weights.sub_(gradient.add_(first.mul_(momentum).add_(gradient), momentum), lr);
      return;
    }
    const at::Tensor second =
        part(second_moments_).mul_(kSecondDecay).addcmul_(gradient, gradient, 1 - kSecondDecay);
    const auto steps = static_cast<double>(steps_);
    weights.addcdiv_(first.lerp_(gradient, 1 - kFirstDecay),
                     second.sqrt().div_(std::sqrt(1 - std::pow(kSecondDecay, steps))).add_(1e-8),
                     -lr / (1 - std::pow(kFirstDecay, steps)));
  }

  TrainerOptions options_;
  const TrainSettings& settings_;
  const at::Device device_;
  const at::ScalarType type_;
  std::map<std::string, std::pair<int64_t, Shape>> places_;
  std::vector<int64_t> group_starts_;  // And the end of the last.
  at::Tensor weights_, average_, gradients_, first_moments_, second_moments_;
  std::map<std::string, at::Tensor> leaves_;
  AllReduce sum_;
  double loss_scale_ = 1, norm_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Trainer>> MakeTorchTrainer(TrainerOptions options) {
  std::unique_ptr<Trainer> trainer;
  LY_RETURN_IF_ERROR(TorchTrainer::Guarded([&] {
    trainer = std::make_unique<TorchTrainer>(std::move(options));
    return absl::OkStatus();
  }));
  return trainer;
}

}  // namespace libreyolo::train
