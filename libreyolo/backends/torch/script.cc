// Writing and running TorchScript.
#include <ATen/ops/zeros.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/serialization/import.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "libreyolo/backends/torch/backend.h"
#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/backends/torch/session.h"

namespace libreyolo::aten {
namespace {

constexpr char kMetadataFile[] = "libreyolo_metadata.json";

std::string FirstLine(const std::exception& error) {
  const std::string text = error.what();
  return text.substr(0, text.find('\n'));
}

class Script : public Executable {
 public:
  Script(const torch::jit::Module& module, int threads) : module_(module), threads_(threads) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    const c10::IValue stated = module_.attr("batch", 1);
    const int64_t batch = stated.isInt() ? stated.toInt() : 1;
    const auto forward = [this, batch](const at::Tensor& image) {
      const c10::IValue result = module_.forward({image.expand({batch, -1, -1, -1}).contiguous()});
      if (result.isTensor()) return std::vector{result.toTensor()};
      std::vector<at::Tensor> outputs;
      for (const c10::IValue& item :
           result.isTuple() ? result.toTupleRef().elements().asArrayRef() : result.toListRef())
        outputs.push_back(item.toTensor());
      return outputs;
    };
    return NewForwardSession(forward, {1, 3, inputs[0][2], inputs[0][3]}, threads_);
  }

 private:
  torch::jit::Module module_;
  int threads_;
};

absl::StatusOr<OpenedExport> Open(const std::filesystem::path& path, int threads) {
  try {
    torch::jit::ExtraFilesMap extras = {{kMetadataFile, ""}};
    torch::jit::Module module = torch::jit::load(path.string(), at::kCPU, extras);
    return OpenedExport{extras[kMetadataFile], std::make_unique<Script>(module, threads)};
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(absl::StrCat("it is not TorchScript that LibTorch can open (",
                                                   FirstLine(error), "). Export it again."));
  }
}

absl::Status Write(const graph::Graph& graph, const StateDict& parameters, int batch,
                   const std::string& metadata, const std::filesystem::path& path) {
  try {
    const c10::NoGradGuard no_gradients;
    const Interpreter interpreter(
        graph, [&](const std::string& name) { return ToAten(parameters.Find(name)->ToFloat32()); });
    torch::jit::Module module("LibreYOLO");
    module.register_attribute("training", c10::BoolType::get(), false);
    module.register_attribute("batch", c10::IntType::get(), batch);
    // As buffers and not literals, they follow the module to another device.
    std::set<const void*> registered;
    for (const at::Tensor& constant : interpreter.constants()) {
      if (constant.defined() && registered.insert(constant.unsafeGetTensorImpl()).second)
        module.register_buffer(absl::StrCat("c", registered.size()), constant);
    }
    const auto run = [&](torch::jit::Stack stack) -> torch::jit::Stack {
      const std::vector<at::Tensor> outputs = interpreter.Run({&stack[0].toTensor(), 1});
      if (outputs.size() == 1) return {outputs[0]};
      return {c10::ivalue::Tuple::create(std::vector<c10::IValue>(outputs.begin(), outputs.end()))};
    };
    const at::Tensor example = at::zeros(ShapeForBatch(graph[graph.inputs()[0].node].dims, batch));
    const auto traced = torch::jit::tracer::trace(
        {example}, run, [](const at::Tensor&) { return std::string(); }, /*strict=*/true,
        /*force_outplace=*/false, &module);
    module.type()->addMethod(module._ivalue()->compilation_unit()->create_function(
        c10::QualifiedName(*module.type()->name(), "forward"), traced.first->graph));
    module.save(path.string(), {{kMetadataFile, metadata}});
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("LibTorch could not write it: ", FirstLine(error)));
  }
}

}  // namespace

const TorchScript kTorchScript = {Open, Write};

}  // namespace libreyolo::aten
