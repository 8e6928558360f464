#include "importers/onnx/executable.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/import.h"
#include "kernels/elementwise/elementwise.h"
#include "libreyolo/backends/cpu/backend.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"

namespace libreyolo::importer {
namespace {

struct Program {
  std::shared_ptr<const File> file;
  std::vector<Port> outputs;
  Imported imported;
  std::unique_ptr<Executable> engine;
};

void CopyElements(const View& from, const View& to, ThreadPool& pool) {
  const kernels::ElementwiseArgs args(kernels::Function::kCopy, from, from, to);
  kernels::ElementwiseSlot().Resolve(args)->run(args, pool);
}

Symbol CopyAs(DType type, const View& view, ThreadPool& pool) {
  const Tensor floats = Tensor::Uninitialized(DType::kFloat32, view.layout.shape);
  CopyElements(view, View::Of(floats), pool);
  return Cast({DType::kFloat32, floats.shape(), floats}, type);
}

class ProgramSession final : public FileSession {
 public:
  ProgramSession(std::shared_ptr<const Program> program, std::unique_ptr<Session> plan,
                 std::span<const Shape> shapes)
      : program_(std::move(program)), plan_(std::move(plan)) {
    for (auto next = plan_->inputs().begin(); const Shape& shape : shapes)
      inputs_.push_back(ElementCount(shape) > 0 ? *next++
                                                : TensorView{.layout = Layout::RowMajor(shape)});
    bytes_ = plan_->bytes();
    steps_ = plan_->steps();
    if (!imported().later.empty())
      steps_.push_back({"(nodes without a fixed shape)", "interpreter"});
    const std::vector<graph::Port>& computed = imported().graph.outputs();
    for (const Port& port : program_->outputs) {
      const auto found = std::ranges::find(computed, port.name, &graph::Port::name);
      places_.push_back(found == computed.end() ? kKnown : found - computed.begin());
      outputs_.push_back(found == computed.end() ? TensorView() : plan_->outputs()[places_.back()]);
    }
  }

  absl::Status Write(std::span<const Tensor> inputs, ThreadPool& pool) override {
    return Catching([&] {
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].size() == 0) continue;
        const Tensor floats = FromTensor(inputs[i]).data.ToFloat32();
        if (!IsFloat(inputs[i].dtype())) CheckExact(floats.floats().data(), floats.size());
        CopyElements(View::Of(floats), inputs_[i].AsFloats(), pool);
      }
      return absl::OkStatus();
    });
  }

  absl::Status Run(ThreadPool& pool, std::span<double> step_ms) override {
    return Catching([&] {
      LY_RETURN_IF_ERROR(plan_->Run(pool, step_ms));
      for (size_t i = 0; i < std::min(step_ms.size(), plan_->steps().size()); ++i)
        steps_[i].tasks = plan_->steps()[i].tasks;
      if (std::ranges::count(places_, kKnown) == 0) return absl::OkStatus();
      Stopwatch watch;
      Finish(pool);
      if (step_ms.size() > plan_->steps().size()) step_ms.back() = watch.LapMs();
      return absl::OkStatus();
    });
  }

  std::vector<Tensor> Read(ThreadPool& pool) const override {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < places_.size(); ++i) {
      if (places_[i] == kKnown) {
        tensors.push_back(ToTensor(scope_.at(program_->outputs[i].name)));
        continue;
      }
      const Symbol copy = CopyAs(imported().output_types[places_[i]], outputs_[i].AsFloats(), pool);
      tensors.push_back(copy.type == DType::kFloat32 ? copy.data : ToTensor(copy));
    }
    return tensors;
  }

 private:
  static constexpr ptrdiff_t kKnown = -1;

  const Imported& imported() const { return program_->imported; }

  // Computes the outputs that the graph does not.
  void Finish(ThreadPool& pool) {
    scope_.clear();
    floats_.clear();
    for (size_t i = 0; i < plan_->outputs().size(); ++i) {
      scope_[imported().graph.outputs()[i].name] =
          CopyAs(imported().output_types[i], plan_->outputs()[i].AsFloats(), pool);
    }
    RunLaterNodes(*program_->file, imported(), scope_);
    for (size_t i = 0; i < places_.size(); ++i) {
      if (places_[i] != kKnown) continue;
      const Symbol& result = scope_.at(program_->outputs[i].name);
      floats_.push_back(result.data.ToFloat32().Reshaped(result.shape));
      outputs_[i] = TensorView::Of(View::Of(floats_.back()));
    }
  }

  const std::shared_ptr<const Program> program_;
  const std::unique_ptr<Session> plan_;
  std::vector<ptrdiff_t> places_;  // Where each output is among the plan's.
  Scope scope_;
  std::vector<Tensor> floats_;
};

class FileExecutable final : public Executable {
 public:
  FileExecutable(std::shared_ptr<const File> file, std::vector<Port> outputs, bool half)
      : file_(std::move(file)), outputs_(std::move(outputs)), half_(half) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                      ThreadPool& pool) override {
    return Catching([&]() -> absl::StatusOr<std::unique_ptr<Session>> {
      std::vector<Shape> shapes;
      for (const std::span<const int64_t> shape : inputs)
        shapes.emplace_back(shape.begin(), shape.end());
      const std::shared_ptr<const Program> program = ProgramFor(shapes);
      // The graph has its batch built in, so the engine is asked for a batch of one.
      static constexpr int64_t kOne[] = {1};
      const std::span<const int64_t> batch[] = {kOne};
      LY_ASSIGN_OR_RETURN(std::unique_ptr<Session> plan, program->engine->NewSession(batch, pool));
      return std::make_unique<ProgramSession>(program, std::move(plan), shapes);
    });
  }

 private:
  std::shared_ptr<const Program> ProgramFor(const std::vector<Shape>& shapes) {
    const std::lock_guard lock(mutex_);
    std::erase_if(programs_, [](const auto& entry) { return entry.second.expired(); });
    if (std::shared_ptr<const Program> known = programs_[shapes].lock()) return known;
    const auto program =
        std::make_shared<Program>(Program{file_, outputs_, Import(*file_, shapes, outputs_)});
    program->engine = cpu::MakeExecutable(
        {.build = [graph = &program->imported.graph](InputShapes) { return *graph; },
         .parameters = program->imported.parameters,
         .half = half_});
    programs_[shapes] = program;
    return program;
  }

  const std::shared_ptr<const File> file_;
  const std::vector<Port> outputs_;
  const bool half_;
  std::mutex mutex_;
  std::map<std::vector<Shape>, std::weak_ptr<const Program>> programs_;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(std::shared_ptr<const File> file,
                                           std::vector<Port> outputs, bool half) {
  return std::make_unique<FileExecutable>(std::move(file), std::move(outputs), half);
}

}  // namespace libreyolo::importer
