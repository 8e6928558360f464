// Predicting with a Model.
#include <algorithm>
#include <new>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/model_state.h"

namespace libreyolo {
namespace {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

std::string Text(ImageSize size) { return absl::StrCat(size.height, "x", size.width); }

absl::Status CheckOptions(const PredictOptions& options, int classes) {
  for (const auto& [name, value] : {std::pair("conf", options.conf), {"iou", options.iou}}) {
    if (!(value >= 0 && value <= 1)) return Invalid(name, " is ", value, ". Use 0 to 1.");
  }
  if (options.max_det < 1) return Invalid("max_det is ", options.max_det, ". Use 1 or more.");
  for (const int id : options.classes) {
    if (id < 0 || id >= classes) {
      return Invalid("classes has ", id, ", but this model's are 0 to ", classes - 1, ".");
    }
  }
  const ImageSize size = options.imgsz.value_or(ImageSize{1, 1});
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxInputSide) {
    return Invalid("imgsz is ", Text(size), ". Each side must be 1 to ", kMaxInputSide, ".");
  }
  return absl::OkStatus();
}

template <class Work>
auto WithinMemory(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory. Use a smaller imgsz or model.");
  }
}

}  // namespace

absl::StatusOr<ImageSize> Model::State::InputSize(const PredictOptions& options) const {
  LY_RETURN_IF_ERROR(CheckOptions(options, static_cast<int>(names->size())));
  const ImageSize asked = options.imgsz.value_or(checkpoint.imgsz),
                  size = definition.Allowed(asked);
  if (size != asked && last_rounded.exchange(asked) != asked) {
    Warn(absl::StrCat("imgsz ", Text(asked), " is not a size that ", info.family, " allows; using ",
                      Text(size), "."));
  }
  return size;
}

absl::StatusOr<Results> Model::State::Run(cpu::Plan& plan, const ImageView& image,
                                          const PredictOptions& options,
                                          std::span<double> step_ms) const {
  const View& input = plan.inputs()[0];
  const ImageSize size = {static_cast<int>(input.layout.shape[2]),
                          static_cast<int>(input.layout.shape[3])};
  Results results = {.original_size = image.size(), .names = names};
  Stopwatch watch;
  const Placement placement = Preprocess(image, definition.preprocessing, size, input.data(), pool);
  results.speed.preprocess_ms = watch.LapMs();
  plan.Run(pool, step_ms);
  results.speed.forward_ms = watch.LapMs();
  auto detections = definition.decode({plan.outputs(), placement, size, image.size()}, options);
  if (!detections.ok())
    return About(info.path.empty() ? "model" : info.path.string(), detections.status());
  results.detections = *std::move(detections);
  results.speed.postprocess_ms = watch.LapMs();
  return results;
}

absl::StatusOr<ImageSize> Model::InputSize(const PredictOptions& options) const {
  return state_->InputSize(options);
}

absl::StatusOr<Results> Model::Predict(const ImageView& image,
                                       const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  return WithinMemory([&]() -> absl::StatusOr<Results> {
    return state_->Run(*state_->plans.Borrow({size}, state_->pool), image, options);
  });
}

absl::StatusOr<Results> Model::Predict(const std::filesystem::path& image,
                                       const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const Image pixels, ReadImage(image));
  return Predict(pixels, options);
}

absl::StatusOr<std::vector<Results>> Model::PredictBatch(std::span<const ImageView> images,
                                                         const PredictOptions& options) const {
  LY_RETURN_IF_ERROR(InputSize(options).status());
  // An image for each thread needs no barrier between layers, and no data passes between cores.
  // Inside the job the pool is taken, so each prediction stays on its thread. The images that are
  // left over have all the threads in turn.
  const int threads = state_->pool.threads();
  const int64_t side_by_side = std::ssize(images) / threads * threads;
  std::vector<absl::StatusOr<Results>> outcomes(images.size());
  const auto predict = [&](int64_t i) { outcomes[i] = Predict(images[i], options); };
  state_->pool.ParallelFor(side_by_side, predict);
  for (int64_t i = side_by_side; i < std::ssize(images); ++i) predict(i);

  std::vector<Results> all;
  for (absl::StatusOr<Results>& outcome : outcomes) {
    if (!outcome.ok()) return About(absl::StrCat("image ", all.size()), outcome.status());
    if (std::ssize(all) < side_by_side) {
      auto& [preprocess, forward, postprocess] = outcome->speed;
      for (double* ms : {&preprocess, &forward, &postprocess}) *ms /= threads;
    }
    all.push_back(*std::move(outcome));
  }
  return all;
}

absl::StatusOr<std::vector<LayerProfile>> Model::Profile(const ImageView& image, int runs,
                                                         const PredictOptions& options) const {
  if (runs < 1) return Invalid("runs is ", runs, ". Use 1 or more.");
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  return WithinMemory([&]() -> absl::StatusOr<std::vector<LayerProfile>> {
    const cpu::PlanCache::Loan plan = state_->plans.Borrow({size}, state_->pool);
    std::vector<double> step_ms(plan->steps().size());
    std::vector<std::vector<double>> samples(step_ms.size());
    for (int run = 0; run < runs; ++run) {
      LY_RETURN_IF_ERROR(state_->Run(*plan, image, options, step_ms).status());
      for (size_t i = 0; i < step_ms.size(); ++i) samples[i].push_back(step_ms[i]);
    }
    std::vector<LayerProfile> layers;
    for (const cpu::Plan::Step& step : plan->steps()) {
      layers.push_back({step.name, std::string(step.kernel), step.output_shape, step.flops,
                        Median(samples[layers.size()])});
    }
    return layers;
  });
}

}  // namespace libreyolo
