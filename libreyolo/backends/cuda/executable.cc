#include "libreyolo/backends/cuda/executable.h"

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include <cstring>
#include <list>
#include <mutex>

#include "kernels/resize/taps.h"
#include "libreyolo/backends/cuda/network.h"
#include "libreyolo/backends/torch/session.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"

namespace libreyolo::gpu {
namespace {

using kernels::cuda::Found;
using kernels::cuda::Resize;
using kernels::cuda::Rows;
using kernels::cuda::Tally;

static_assert(static_cast<int>(DetectionJob::Rows::kQuerySoftmax) ==
                  static_cast<int>(Rows::Kind::kQuerySoftmax) &&
              DetectionJob::kNoClass == Rows::kNoClass &&
              DetectionJob::kUnwanted == Rows::kUnwanted);

View ViewOf(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), {tensor.sizes().vec(), tensor.strides().vec()}};
}

template <class T>
T* DataOf(const at::Tensor& tensor) {
  return static_cast<T*>(tensor.data_ptr());
}

// The weights for one input size, which its sessions share.
struct Shared {
  Accelerator accelerator;
  std::optional<aten::Interpreter> network;
};

class GpuSession : public Session {
 public:
  GpuSession(std::shared_ptr<Shared> shared, const NetworkSource& source, ImageSize size)
      : shared_(std::move(shared)),
        gpu_(shared_->accelerator),
        size_(size),
        queue_(gpu_.new_queue()) {
    queue_->Run([&] {
      if (!shared_->network) shared_->network.emplace(MakeNetwork(source, size, gpu_));
      const Shape shape = shared_->network->graph().InputShape();
      inputs_ = {ViewOf(host_images_ = aten::EmptyInput(shape, gpu_.pinned(at::kFloat)))};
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
    host_results_.clear();
    outputs_.clear();
    queue_->Run([&] {
      images_.copy_(host_images_, /*non_blocking=*/true);
      replay_();
      for (const at::Tensor& result : results_)
        outputs_.push_back(ViewOf(host_results_.emplace_back(Download(result))));
    });
    return absl::OkStatus();
  }

  absl::Status Detect(const DetectionJob& job, Results& results) override {
    if (!gpu_.resize || !gpu_.propose || !gpu_.suppress) return Session::Detect(job, results);
    Stopwatch watch;
    at::Tensor answer;
    queue_->Run([&] {
      const Placement placement = QueueResize(job);
      results.speed.preprocess_ms = watch.LapMs();
      replay_();
      answer = Download(QueueDecoding(job, placement));
    });
    results.speed.forward_ms =
        watch.LapMs();  // All that the GPU did: the host does not wait between.
    const Tally* tally = DataOf<Tally>(answer);
    if (tally->met_nan)
      return absl::DataLossError(
          "the network's output holds NaN. Try it without half, and then another checkpoint.");
    for (const auto& [x1, y1, x2, y2, confidence, id] :
         std::span(reinterpret_cast<const Found*>(tally + 1), tally->found))
      results.detections.push_back({{x1, y1, x2, y2}, confidence, id});
    results.speed.postprocess_ms = watch.LapMs();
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

  Placement QueueResize(const DetectionJob& detection) {
    const Preprocessing& how = detection.preprocessing;
    const kernels::ResizeSource source = SourceOf(detection.image, how.channel_order);
    const auto [placement, inner] = FitImage(detection.image.size(), how, size_);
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
                  size_.width,
                  size_.height,
                  images_.data_ptr<float>()};
    for (int c = 0; c < 3; ++c) {
      job.channels[c] = source.channels[c];
      job.means[c] = how.imagenet ? kImageNetMeans[c] : 0;
      job.deviations[c] = how.imagenet ? kImageNetDeviations[c] : 1;
    }
    gpu_.resize(job);
    return placement;
  }

  // Returns the bytes of a Tally and the detections after it.
  at::Tensor QueueDecoding(const DetectionJob& job, const Placement& placement) {
    const auto kind = static_cast<Rows::Kind>(job.rows);
    const bool queries = kind == Rows::Kind::kQuerySigmoid || kind == Rows::Kind::kQuerySoftmax;
    const at::Tensor boxes = queries ? results_[!job.boxes_first]
                                     : results_[0].transpose(1, job.row_axis),
                     scores = queries ? results_[job.boxes_first]
                                      : boxes.slice(2, kind == Rows::Kind::kCorners ? 4 : 5);
    std::vector<int> classes(scores.size(2));
    for (int column = 0; int& id : classes) id = job.class_of(column++);
    if (classes != classes_) class_table_ = Upload(classes_ = classes);
    const auto matrix = [](const at::Tensor& x) {
      return Rows::Matrix{x.data_ptr<float>(), x.stride(1), x.stride(2)};
    };
    const Rows rows = {kind,
                       static_cast<int>(scores.size(1)),
                       static_cast<int>(scores.size(2)),
                       matrix(boxes),
                       matrix(scores),
                       DataOf<int>(class_table_)};
    TORCH_CHECK(scores.numel() < int64_t{1} << 32,
                "too many anchors and classes to decode on a GPU");
    const PredictOptions& options = job.options;
    const int count = static_cast<int>(std::min<int64_t>(rows.proposals(), job.max_candidates)),
              most = std::min(count, options.max_det);
    const auto bytes = [&](size_t size) {
      return at::empty({static_cast<int64_t>(size)}, at::device(gpu_.device).dtype(at::kByte));
    };
    const at::Tensor answer = bytes(sizeof(Tally) + most * sizeof(Found)).zero_(),
                     candidates = bytes(count * sizeof(Found)),
                     keys = bytes(rows.proposals() * sizeof(long)).view(at::kLong);
    Tally* tally = DataOf<Tally>(answer);
    gpu_.propose({rows, static_cast<float>(options.conf), DataOf<long>(keys), tally});
    const at::Tensor best = std::get<0>(keys.topk(count));
    gpu_.suppress({rows, DataOf<long>(best), count, placement.scale_x, placement.scale_y,
                   static_cast<float>(placement.left), static_cast<float>(placement.top),
                   static_cast<float>(job.image.width), static_cast<float>(job.image.height),
                   queries && !options.agnostic_nms ? 1 : options.iou, options.agnostic_nms, most,
                   DataOf<Found>(candidates), reinterpret_cast<Found*>(tally + 1), tally});
    return answer;
  }

  const std::shared_ptr<Shared> shared_;
  const Accelerator& gpu_;
  const ImageSize size_;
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

  // A session that threw is dropped, so the next call starts clean.
  absl::Status Use(ImageSize size, ThreadPool&, User use) override {
    return aten::Guarded([&] {
      const c10::InferenceMode no_autograd;
      auto [shelf, session] = Borrow(size);
      const absl::Status status = use(*session);
      const std::lock_guard lock(mutex_);
      shelf->idle.push_back(std::move(session));
      return status;
    });
  }

 private:
  struct Shelf {
    ImageSize size;
    std::shared_ptr<Shared> shared;
    std::vector<std::unique_ptr<GpuSession>> idle;
  };

  std::pair<std::shared_ptr<Shelf>, std::unique_ptr<GpuSession>> Borrow(ImageSize size) {
    const std::lock_guard lock(mutex_);
    if (generation_ != kernels::RegistryGeneration()) shelves_.clear();
    const auto known = std::ranges::find(shelves_, size, &Shelf::size);
    const bool is_new = known == shelves_.end();
    const std::shared_ptr<Shelf> shelf =
        is_new
            ? std::make_shared<Shelf>(Shelf{size, std::make_shared<Shared>(Shared{accelerator_()})})
            : *known;
    std::unique_ptr<GpuSession> session;
    if (shelf->idle.empty()) {
      session = std::make_unique<GpuSession>(shelf->shared, source_, size);
      generation_ = kernels::RegistryGeneration();
    } else {
      session = std::move(shelf->idle.back());
      shelf->idle.pop_back();
    }
    if (!is_new) shelves_.erase(known);
    shelves_.push_front(shelf);
    if (shelves_.size() > kShapes) shelves_.pop_back();
    return {shelf, std::move(session)};
  }

  const NetworkSource source_;
  const std::function<Accelerator()> accelerator_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Shelf>> shelves_;  // Latest first.
  uint64_t generation_ = 0;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(NetworkSource source,
                                           std::function<Accelerator()> accelerator) {
  return std::make_unique<GpuExecutable>(std::move(source), std::move(accelerator));
}

}  // namespace libreyolo::gpu
