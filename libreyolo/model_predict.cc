// Predicting with a Model.
#include <algorithm>
#include <climits>
#include <new>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/model_state.h"

namespace libreyolo {
namespace {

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

absl::Status UseSession(Executable& executable, ImageSize size, ThreadPool& pool,
                        Executable::User use) {
  try {
    return executable.Use(size, pool, use);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory. Use a smaller imgsz or model.");
  }
}

}  // namespace

absl::StatusOr<ImageSize> Model::State::InputSize(const PredictOptions& options) const {
  LY_RETURN_IF_ERROR(CheckOptions(options, static_cast<int>(names->size())));
  const ImageSize asked = options.imgsz.value_or(checkpoint.imgsz),
                  size = definition.Allowed(asked);
  if (exported() && size != info.input_size) {
    return Invalid("imgsz is ", Text(asked), ", but this file was exported for ",
                   Text(info.input_size), ". Export it again at that size.");
  }
  if (size != asked && last_rounded.exchange(asked) != asked) {
    Warn(absl::StrCat("imgsz ", Text(asked), " is not a size that ", info.family, " allows; using ",
                      Text(size), "."));
  }
  return size;
}

absl::Status Model::State::Run(Session& session, const ImageView& image,
                               const PredictOptions& options, Results& results,
                               std::span<double> step_ms) const {
  results = {.original_size = image.size(), .names = names};
  const auto named = [&](const absl::Status& status) {
    return About(info.path.empty() ? "model" : info.path.string(), status);
  };
  if (device.is_gpu() && (definition.anchors || definition.queries)) {
    const absl::Status status = RunOnGpu(session, image, options, results);
    if (!absl::IsUnimplemented(status)) return named(status);
  }
  const View& input = session.inputs()[0];
  const ImageSize size = {static_cast<int>(input.layout.shape[2]),
                          static_cast<int>(input.layout.shape[3])};
  Stopwatch watch;
  const Placement placement = Preprocess(image, definition.preprocessing, size, input.data(), pool);
  results.speed.preprocess_ms = watch.LapMs();
  if (const absl::Status ran = session.Run(pool, step_ms); !ran.ok()) return named(ran);
  results.speed.forward_ms = watch.LapMs();
  auto detections = definition.decode({session.outputs(), placement, size, image.size()}, options);
  if (!detections.ok()) return named(detections.status());
  results.detections = *std::move(detections);
  results.speed.postprocess_ms = watch.LapMs();
  return absl::OkStatus();
}

absl::Status Model::State::RunOnGpu(Session& session, const ImageView& image,
                                    const PredictOptions& options, Results& results) const {
  using enum DetectionJob::Rows;
  const std::optional<QueryDecoding>& queries = definition.queries;
  const auto class_of = [&](int column) {
    const int id = queries ? queries->ClassOf(column) : column;
    if (id < 0 && queries->softmax) return DetectionJob::kNoClass;  // Never a query's best.
    return options.classes.empty() || std::ranges::count(options.classes, id) > 0
               ? id
               : DetectionJob::kUnwanted;
  };
  DetectionJob job = {.image = image,
                      .preprocessing = definition.preprocessing,
                      .class_of = class_of,
                      .max_candidates = options.max_det,
                      .options = options};
  if (queries) {
    job.rows = queries->softmax ? kQuerySoftmax : kQuerySigmoid;
    job.boxes_first = queries->boxes_first;
  } else {
    const bool corners = definition.anchors->layout == RowLayout::kCorners;
    job.rows = corners ? kCorners : kCentreSizeObjectness;
    job.row_axis = definition.anchors->anchor_axis;
    job.max_candidates = corners ? std::max(options.max_det, kMaxCornerCandidates) : INT_MAX;
  }
  return session.Detect(job, results);
}

absl::StatusOr<ImageSize> Model::InputSize(const PredictOptions& options) const {
  return state_->InputSize(options);
}

absl::StatusOr<Results> Model::Predict(const ImageView& image,
                                       const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  Results results;
  LY_RETURN_IF_ERROR(UseSession(*state_->executable, size, state_->pool, [&](Session& session) {
    return state_->Run(session, image, options, results);
  }));
  return results;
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
  std::vector<LayerProfile> layers;
  LY_RETURN_IF_ERROR(UseSession(*state_->executable, size, state_->pool, [&](Session& session) {
    if (session.steps().empty())
      return Invalid("the ", info().backend,
                     " back end cannot time layers. Use a checkpoint on the cpu back end.");
    std::vector<double> step_ms(session.steps().size());
    std::vector<std::vector<double>> samples(step_ms.size());
    Results results;
    for (int run = 0; run < runs; ++run) {
      LY_RETURN_IF_ERROR(state_->Run(session, image, options, results, step_ms));
      for (size_t i = 0; i < step_ms.size(); ++i) samples[i].push_back(step_ms[i]);
    }
    for (const StepInfo& step : session.steps()) {
      layers.push_back({step.name, std::string(step.kernel), step.output_shape, step.flops,
                        Median(samples[layers.size()])});
    }
    return absl::OkStatus();
  }));
  return layers;
}

}  // namespace libreyolo
