// The Network of an ONNX file.
#include "libreyolo/network.h"

#include <atomic>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "importers/onnx/executable.h"
#include "importers/onnx/import.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/loader/onnx_file.h"
#include "libreyolo/runtime/session_cache.h"

namespace libreyolo {

struct Network::State {
  State(std::filesystem::path file_path, const std::shared_ptr<const importer::File>& file,
        const LoadOptions& options)
      : path(std::move(file_path)),
        threads(ThreadsFor(options)),
        pool(ThreadPool::Shared(threads)),
        sessions(importer::MakeExecutable(file, file->outputs, options.half)) {
    for (const importer::Port& port : file->inputs)
      inputs.push_back({port.name, port.dtype, port.shape});
    for (const importer::Port& port : file->outputs)
      outputs.push_back({port.name, port.dtype, port.shape});
  }

  // `reason` is OK if the user asked for it.
  absl::Status UseOnnxRuntime(const absl::Status& reason) {
    const std::lock_guard lock(opening);
    if (left_engine) return absl::OkStatus();
    LY_ASSIGN_OR_RETURN(other, AfterFallingBack(path, reason, ort::AnyFile::Open(path, threads)));
    left_engine = true;
    return absl::OkStatus();
  }

  absl::Status Check(std::span<const Tensor> given) const {
    if (given.size() != inputs.size())
      return Invalid("it takes ", inputs.size(), " input(s), but was given ", given.size(), ".");
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() == inputs[i].dtype) continue;
      return Invalid("its input \"", inputs[i].name, "\" is ", DTypeName(inputs[i].dtype),
                     ", but was given ", DTypeName(given[i].dtype()), ". Convert it.");
    }
    return absl::OkStatus();
  }

  absl::Status OnEngine(std::span<const Tensor> given,
                        absl::FunctionRef<absl::Status(importer::FileSession&)> use) {
    std::vector<std::span<const int64_t>> shapes;
    for (const Tensor& tensor : given) shapes.emplace_back(tensor.shape());
    return importer::Catching([&] {
      return sessions.Use(shapes, pool, [&](Session& session) {
        return use(static_cast<importer::FileSession&>(session));
      });
    });
  }

  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> given) {
    LY_RETURN_IF_ERROR(Check(given));
    if (!left_engine) {
      std::vector<Tensor> results;
      const absl::Status status = OnEngine(given, [&](importer::FileSession& session) {
        LY_RETURN_IF_ERROR(session.Write(given, pool));
        LY_RETURN_IF_ERROR(session.Run(pool, {}));
        results = session.Read(pool);
        return absl::OkStatus();
      });
      if (status.ok()) return results;
      LY_RETURN_IF_ERROR(absl::IsUnimplemented(status) ? UseOnnxRuntime(status) : status);
    }
    return other->Run(given);
  }

  const std::filesystem::path path;
  const int threads;
  std::vector<TensorInfo> inputs, outputs;
  ThreadPool pool;
  SessionCache sessions;
  std::mutex opening;
  std::unique_ptr<ort::AnyFile> other;
  std::atomic<bool> left_engine = false;
};

absl::StatusOr<Network> Network::Load(const std::filesystem::path& path,
                                      const LoadOptions& options) {
  const auto load = [&]() -> absl::StatusOr<Network> {
    LY_RETURN_IF_ERROR(CheckOnnxOptions(options));
    LY_ASSIGN_OR_RETURN(const std::shared_ptr<const importer::File> file,
                        importer::File::Read(path));
    const auto state = std::make_shared<State>(path, file, options);
    if (options.backend == kOnnxRuntime) {
      LY_RETURN_IF_ERROR(state->UseOnnxRuntime(absl::OkStatus()));
    } else if (const absl::Status lacking = CheckOperators(*file, file->outputs); !lacking.ok()) {
      LY_RETURN_IF_ERROR(state->UseOnnxRuntime(lacking));
    }
    return Network(state);
  };
  return About(path.string(), load());
}

const std::vector<TensorInfo>& Network::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Network::outputs() const { return state_->outputs; }
std::string_view Network::backend() const { return state_->left_engine ? kOnnxRuntime : "cpu"; }
int Network::threads() const { return state_->threads; }

absl::StatusOr<std::vector<Tensor>> Network::Run(std::span<const Tensor> inputs) const {
  return About(state_->path.string(), state_->Run(inputs));
}

absl::StatusOr<std::vector<LayerProfile>> Network::Profile(std::span<const Tensor> inputs,
                                                           int runs) const {
  if (runs < 1) return Invalid("runs is ", runs, ". Use 1 or more.");
  LY_RETURN_IF_ERROR(Run(inputs).status());
  if (state_->left_engine)
    return Invalid(state_->path.string(), ": ONNX Runtime cannot time layers.");
  std::vector<LayerProfile> layers;
  LY_RETURN_IF_ERROR(state_->OnEngine(inputs, [&](importer::FileSession& session) {
    LY_ASSIGN_OR_RETURN(layers, ProfileSteps(session, state_->pool, runs,
                                             [&] { return session.Write(inputs, state_->pool); }));
    return absl::OkStatus();
  }));
  return layers;
}

}  // namespace libreyolo
