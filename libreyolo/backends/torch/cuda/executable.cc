#include "libreyolo/backends/torch/cuda/executable.h"

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include <cstring>
#include <mutex>

#include "kernels/resize/taps.h"
#include "libreyolo/backends/torch/cuda/network.h"
#include "libreyolo/backends/torch/session.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"

namespace libreyolo::gpu {
namespace {

using kernels::cuda::Counters;
using kernels::cuda::Found;
using kernels::cuda::Resize;
using kernels::cuda::Rows;

static_assert(static_cast<int>(DetectionJob::Rows::kQuerySoftmax) ==
                  static_cast<int>(Rows::Kind::kQuerySoftmax) &&
              DetectionJob::kNoClass == Rows::kNoClass &&
              DetectionJob::kUnwanted == Rows::kUnwanted);

template <class T>
T* DataOf(const at::Tensor& tensor) {
  return static_cast<T*>(tensor.data_ptr());
}

// The weights for one input size, which its sessions share.
struct DeviceNetwork {
  Accelerator accelerator;
  std::optional<aten::Interpreter> network;
};

absl::Status WithoutAutograd(absl::FunctionRef<void()> work) {
  return aten::Guarded([&] {
    const c10::InferenceMode no_autograd;
    work();
    return absl::OkStatus();
  });
}

class GpuSession : public Session {
 public:
  GpuSession(std::shared_ptr<DeviceNetwork> shared, const NetworkSource& source, InputShapes inputs)
      : shared_(std::move(shared)), gpu_(shared_->accelerator), queue_(gpu_.new_queue()) {
    queue_->Run([&] {
      if (!shared_->network) shared_->network.emplace(MakeNetwork(source, inputs, gpu_));
      const graph::Graph& graph = shared_->network->graph();
      const Shape shape = ShapeForBatch(graph[graph.inputs()[0].node].dims, inputs[0][0]);
      host_images_ = aten::EmptyInput(shape, gpu_.pinned(at::kFloat));
      inputs_ = {aten::ViewOf(host_images_)};
      bytes_ = static_cast<int64_t>(host_images_.nbytes());
      images_ = aten::EmptyInput(shape, gpu_.device).zero_();
      const auto forward = [this] {
        results_ = shared_->network->Run({&images_, 1});
        for (at::Tensor& result : results_) result = result.to(at::kFloat);
      };
      forward();  // Probes, cuDNN's choices and workspaces cannot be part of a capture.
      replay_ = queue_->Capture(forward);
    });
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    return WithoutAutograd([&] {
      host_results_.clear();
      outputs_.clear();
      queue_->Run([&] {
        images_.copy_(host_images_, /*non_blocking=*/true);
        replay_();
        for (const at::Tensor& result : results_)
          outputs_.push_back(aten::ViewOf(host_results_.emplace_back(Download(result))));
      });
    });
  }

  absl::Status Detect(std::span<const DetectionJob> jobs, std::span<Results> results) override {
    if (!gpu_.resize || !gpu_.propose || !gpu_.suppress) return Session::Detect(jobs, results);
    const auto count = static_cast<double>(jobs.size());
    Stopwatch watch;
    Speed speed;
    std::vector<at::Tensor> answers;
    LY_RETURN_IF_ERROR(WithoutAutograd([&] {
      queue_->Run([&] {
        std::vector<Placement> placements;
        for (int i = 0; i < std::ssize(jobs); ++i)
          placements.push_back(QueueResize(jobs[i], images_[i]));
        speed.preprocess_ms = watch.LapMs() / count;
        replay_();
        for (int i = 0; i < std::ssize(jobs); ++i)
          answers.push_back(Download(QueueDecoding(jobs[i], i, placements[i])));
      });
    }));
    // This is all that the GPU did, since the host does not wait between its steps.
    speed.forward_ms = watch.LapMs() / count;
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Counters* counters = DataOf<Counters>(answers[i]);
      if (counters->met_nan)
        return absl::DataLossError(
            "the network's output holds NaN. Try it without half, and then another checkpoint.");
      for (const auto& [x1, y1, x2, y2, confidence, id] :
           std::span(reinterpret_cast<const Found*>(counters + 1), counters->found))
        results[i].detections.push_back({{x1, y1, x2, y2}, confidence, id});
      speed.postprocess_ms = watch.LapMs();
      results[i].speed = speed;
    }
    return absl::OkStatus();
  }

 private:
  at::Tensor Download(const at::Tensor& x) const {
    return at::empty(x.sizes(), gpu_.pinned(x.scalar_type())).copy_(x, /*non_blocking=*/true);
  }

  // ATen keeps both buffers from other use until the stream is done with them.
  at::Tensor Upload(int64_t bytes, absl::FunctionRef<void(uint8_t*)> fill) const {
    const at::Tensor staged = at::empty({bytes}, gpu_.pinned(at::kByte));
    fill(staged.data_ptr<uint8_t>());
    return staged.to(gpu_.device, at::kByte, /*non_blocking=*/true);
  }

  at::Tensor Upload(const std::vector<int>& numbers) const {
    const auto bytes = static_cast<int64_t>(numbers.size() * sizeof(int));
    return Upload(bytes, [&](uint8_t* to) { std::memcpy(to, numbers.data(), bytes); });
  }

  // `input` is one image of the batch.
  Placement QueueResize(const DetectionJob& detection, const at::Tensor& input) {
    const ImageSize size = {static_cast<int>(input.size(1)), static_cast<int>(input.size(2))};
    const Preprocessing& how = detection.preprocessing;
    const kernels::ResizeSource source = SourceOf(detection.image, how.channel_order);
    const auto [placement, inner] = FitImage(detection.image.size(), how, size);
    if (std::exchange(planned_for_, detection.image.size()) != detection.image.size()) {
      PlanResize(how.filter, source, {nullptr, inner.width, inner.height}, plan_);
      taps_ = {Upload(plan_.horizontal.first), Upload(plan_.horizontal.weights),
               Upload(plan_.vertical.first), Upload(plan_.vertical.weights)};
    }
    const int64_t row_bytes = int64_t{source.width} * source.pixel_bytes;
    const at::Tensor pixels = Upload(row_bytes * source.height, [&](uint8_t* to) {
      for (int y = 0; y < source.height; ++y)
        std::memcpy(to + y * row_bytes, source.data + y * source.row_bytes, row_bytes);
    });
    Resize job = {pixels.data_ptr<uint8_t>(),
                  source.width,
                  source.height,
                  source.pixel_bytes,
                  {},
                  how.resizes_floats                            ? Resize::Filter::kOpenCvOnFloats
                  : how.filter == ResizeFilter::kPillowBilinear ? Resize::Filter::kPillow
                                                                : Resize::Filter::kOpenCv,
                  {plan_.horizontal.count, DataOf<int>(taps_[0]), DataOf<int>(taps_[1])},
                  {plan_.vertical.count, DataOf<int>(taps_[2]), DataOf<int>(taps_[3])},
                  plan_.vertical_first,
                  placement.left,
                  placement.top,
                  inner.width,
                  inner.height,
                  how.pad,
                  how.divisor,
                  {},
                  {},
                  size.width,
                  size.height,
                  input.data_ptr<float>()};
    for (int c = 0; c < 3; ++c) {
      job.channels[c] = source.channels[c];
      job.means[c] = how.imagenet ? kImageNetMeans[c] : 0;
      job.deviations[c] = how.imagenet ? kImageNetDeviations[c] : 1;
    }
    gpu_.resize(job);
    return placement;
  }

  // Returns the bytes of a Counters and the detections after it.
  at::Tensor QueueDecoding(const DetectionJob& job, int image, const Placement& placement) {
    const auto kind = static_cast<Rows::Kind>(job.rows);
    const bool queries = kind == Rows::Kind::kQuerySigmoid || kind == Rows::Kind::kQuerySoftmax;
    const at::Tensor boxes = queries ? results_[!job.boxes_first]
                                     : results_[0].transpose(1, job.row_axis),
                     scores = queries ? results_[job.boxes_first]
                                      : boxes.slice(2, kind == Rows::Kind::kCorners ? 4 : 5);
    std::vector<int> classes(scores.size(2));
    for (int column = 0; int& id : classes) id = job.class_of(column++);
    if (classes != classes_) class_table_ = Upload(classes_ = classes);
    const auto matrix = [image](const at::Tensor& x) {
      return Rows::Matrix{x.data_ptr<float>() + image * x.stride(0), x.stride(1), x.stride(2)};
    };
    const Rows rows = {kind,
                       static_cast<int>(scores.size(1)),
                       static_cast<int>(scores.size(2)),
                       matrix(boxes),
                       matrix(scores),
                       DataOf<int>(class_table_)};
    TORCH_CHECK(scores[image].numel() < int64_t{1} << 32,
                "too many anchors and classes to decode on a GPU");
    const PredictOptions& options = job.options;
    const int count = static_cast<int>(std::min<int64_t>(rows.proposals(), job.max_candidates)),
              most = std::min(count, options.max_det);
    const auto bytes = [&](size_t size) {
      return at::empty({static_cast<int64_t>(size)}, at::device(gpu_.device).dtype(at::kByte));
    };
    const at::Tensor answer = bytes(sizeof(Counters) + most * sizeof(Found)).zero_(),
                     candidates = bytes(count * sizeof(Found)),
                     keys = bytes(rows.proposals() * sizeof(long)).view(at::kLong);
    Counters* counters = DataOf<Counters>(answer);
    gpu_.propose({rows, static_cast<float>(options.conf), DataOf<long>(keys), counters});
    const at::Tensor best = std::get<0>(keys.topk(count));
    gpu_.suppress({rows, DataOf<long>(best), count, placement.scale_x, placement.scale_y,
                   static_cast<float>(placement.left), static_cast<float>(placement.top),
                   static_cast<float>(job.image.width), static_cast<float>(job.image.height),
                   queries && !options.agnostic_nms ? 1 : options.iou, options.agnostic_nms, most,
                   DataOf<Found>(candidates), reinterpret_cast<Found*>(counters + 1), counters});
    return answer;
  }

  const std::shared_ptr<DeviceNetwork> shared_;
  const Accelerator& gpu_;
  const std::unique_ptr<Queue> queue_;
  std::function<void()> replay_;
  at::Tensor host_images_, images_, class_table_;
  std::vector<at::Tensor> results_, host_results_, taps_;
  ImageSize planned_for_;
  kernels::ResizePlan plan_;
  std::vector<int> classes_;
};

class GpuExecutable : public Executable {
 public:
  GpuExecutable(NetworkSource source, std::function<Accelerator()> accelerator)
      : source_(std::move(source)), accelerator_(std::move(accelerator)) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    const std::lock_guard lock(mutex_);  // Only one capture may be under way.
    std::unique_ptr<Session> session;
    LY_RETURN_IF_ERROR(WithoutAutograd([&] {
      // A network holds the kernels that the registry chose when it was made.
      if (generation_ != kernels::RegistryGeneration()) networks_.emplace();
      const auto network = networks_->Get(
          inputs, [&] { return std::make_shared<DeviceNetwork>(DeviceNetwork{accelerator_()}); });
      session = std::make_unique<GpuSession>(network, source_, inputs);
      generation_ = kernels::RegistryGeneration();
    }));
    return session;
  }

 private:
  const NetworkSource source_;
  const std::function<Accelerator()> accelerator_;
  std::mutex mutex_;
  std::optional<SharedAcrossBatches<DeviceNetwork>> networks_;
  uint64_t generation_ = 0;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(NetworkSource source,
                                           std::function<Accelerator()> accelerator) {
  return std::make_unique<GpuExecutable>(std::move(source), std::move(accelerator));
}

}  // namespace libreyolo::gpu
