#include "libreyolo/loader/onnx_file.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "importers/onnx/arithmetic.h"
#include "importers/onnx/executable.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"

namespace libreyolo {
namespace {

class OneImageSession final : public Session {
 public:
  OneImageSession(std::unique_ptr<Session> whole, size_t main)
      : whole_(std::move(whole)), main_(main) {
    const TensorView& batch = whole_->inputs()[main];
    inputs_ = {{batch.dtype, batch.base, batch.layout.Sliced(0, 0, 1)}};
    steps_ = whole_->steps();
    bytes_ = whole_->bytes();
  }

  absl::Status Run(ThreadPool& pool, std::span<double> step_ms) override {
    const TensorView& batch = whole_->inputs()[main_];
    const Shape& shape = batch.layout.shape;
    const int64_t count = ElementCount(inputs_[0].layout.shape);
    for (int64_t image = 1; image < shape[0]; ++image)
      std::copy_n(batch.floats(), count, batch.floats() + image * count);
    if (whole_->inputs().size() > 1) {
      float* const sizes = whole_->inputs()[1 - main_].floats();
      for (int64_t i = 0; i < 2 * shape[0]; ++i) sizes[i] = static_cast<float>(shape[3 - i % 2]);
    }
    LY_RETURN_IF_ERROR(whole_->Run(pool, step_ms));
    outputs_ = whole_->outputs();
    if (!step_ms.empty()) steps_ = whole_->steps();
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Session> whole_;
  const size_t main_;
};

class OneImage final : public Executable {
 public:
  OneImage(std::shared_ptr<const importer::File> file, std::unique_ptr<Executable> whole)
      : file_(std::move(file)), whole_(std::move(whole)) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                      ThreadPool& pool) override {
    if (file_->inputs.empty() || file_->inputs.size() > 2) {
      return Invalid(
          "it has ", file_->inputs.size(),
          " inputs, but a model takes an image and at most its size. Use `libreyolo run`.");
    }
    const importer::Port& port = MainInput(*file_);
    const size_t main = &port - file_->inputs.data();
    Shape shape(inputs[0].begin(), inputs[0].end());
    shape[0] = port.shape.empty() ? 1 : std::max<int64_t>(port.shape[0], 1);
    if (shape[0] > 4096 || (file_->inputs.size() > 1 && shape.size() != 4))
      return Invalid("its input is ", ShapeText(port.shape), ", which is no batch of images.");
    const Shape sizes = {shape[0], 2};
    std::vector<std::span<const int64_t>> shapes(file_->inputs.size(), sizes);
    shapes[main] = shape;
    LY_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, whole_->NewSession(shapes, pool));
    return std::make_unique<OneImageSession>(std::move(session), main);
  }

 private:
  const std::shared_ptr<const importer::File> file_;
  const std::unique_ptr<Executable> whole_;
};

// Gives ONNX Runtime's tensors the form of a session's inputs and outputs, which are floats.
class TensorSession final : public Session {
 public:
  TensorSession(const importer::File& file, const ort::AnyFile& runtime, InputShapes shapes)
      : file_(file), runtime_(runtime) {
    for (const std::span<const int64_t> sides : shapes) {
      const Shape shape(sides.begin(), sides.end());
      View view = View::Of(given_.emplace_back(Tensor::Uninitialized(DType::kFloat32, shape)));
      if (shape.size() == 4) view.layout = Layout::Dense(shape, std::array{0, 2, 3, 1});
      inputs_.push_back(TensorView::Of(view));
      bytes_ += std::ssize(given_.back().bytes());
    }
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    return importer::Catching([&] {
      std::vector<Tensor> inputs;
      for (const importer::Port& port : file_.inputs) {
        const Tensor floats = CopyOf(inputs_[inputs.size()].AsFloats());
        inputs.push_back(ToTensor(Cast(importer::FromTensor(floats), port.dtype)));
      }
      LY_ASSIGN_OR_RETURN(results_, runtime_.Run(inputs));
      outputs_.clear();
      for (Tensor& result : results_) {
        result = importer::FromTensor(result).data.ToFloat32();
        outputs_.push_back(TensorView::Of(View::Of(result)));
      }
      return absl::OkStatus();
    });
  }

 private:
  const importer::File& file_;
  const ort::AnyFile& runtime_;
  std::vector<Tensor> given_, results_;
};

struct TensorExecutable final : Executable {
  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    return std::make_unique<TensorSession>(*file, *runtime, inputs);
  }

  std::shared_ptr<const importer::File> file;
  std::unique_ptr<ort::AnyFile> runtime;
};

}  // namespace

absl::Status CheckOnnxOptions(const LoadOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    return Invalid("threads is ", options.threads, ". Use 1 to ", kMaxThreads,
                   ", or 0 for every core.");
  if (options.backend != "cpu" && options.backend != kOnnxRuntime)
    return Invalid("backend is '", options.backend, "'. An ONNX file runs on cpu or onnxruntime.");
  LY_ASSIGN_OR_RETURN(const Device device, FindDevice(options.device));
  return device.is_gpu() ? Invalid("an ONNX file runs on the CPU. Use device=cpu.")
                         : absl::OkStatus();
}

int ThreadsFor(const LoadOptions& options) {
  return options.threads > 0 ? std::min(options.threads, kMaxThreads) : DefaultThreadCount();
}

absl::Status ReportFallback(const std::filesystem::path& path, const absl::Status& reason,
                            const absl::Status& failure) {
  if (reason.ok()) return failure;
  const std::string_view cause = absl::StripSuffix(reason.message(), ".");
  if (!failure.ok()) return {failure.code(), absl::StrCat(cause, ". Then ", failure.message())};
  Warn(absl::StrCat(path.string(), ": ", cause, ". The file runs on ONNX Runtime instead."));
  return absl::OkStatus();
}

const importer::Port& MainInput(const importer::File& file) {
  return *std::ranges::max_element(file.inputs, {},
                                   [](const importer::Port& port) { return port.shape.size(); });
}

std::unique_ptr<Executable> OnEngine(const std::shared_ptr<const importer::File>& file,
                                     std::vector<importer::Port> outputs, bool half) {
  return std::make_unique<OneImage>(file, importer::MakeExecutable(file, std::move(outputs), half));
}

absl::StatusOr<std::unique_ptr<Executable>> OnOnnxRuntime(
    const std::shared_ptr<const importer::File>& file, const std::filesystem::path& path,
    int threads) {
  auto whole = std::make_unique<TensorExecutable>();
  whole->file = file;
  LY_ASSIGN_OR_RETURN(whole->runtime, ort::AnyFile::Open(path, threads));
  return std::make_unique<OneImage>(file, std::move(whole));
}

absl::StatusOr<std::vector<Shape>> TrialShapes(Executable& network, ImageSize size) {
  ThreadPool pool(1);
  const Shape input = {1, 3, size.height, size.width};
  const std::span<const int64_t> inputs[] = {input};
  LY_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, network.NewSession(inputs, pool));
  const TensorView& own = session->inputs()[0];
  std::fill_n(own.floats(), ElementCount(own.layout.shape), 0.5f);
  LY_RETURN_IF_ERROR(session->Run(pool, {}));
  std::vector<Shape> shapes;
  for (const TensorView& output : session->outputs()) shapes.push_back(output.layout.shape);
  return shapes;
}

}  // namespace libreyolo
