// Predicting with a Model.
#include <algorithm>
#include <climits>
#include <cmath>
#include <new>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/models/families.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {
namespace {

std::string Text(ImageSize size) { return absl::StrCat(size.height, "x", size.width); }

absl::Status CheckOptions(const PredictOptions& options, int classes) {
  for (const auto& [name, value] : {std::pair("conf", options.conf),
                                    {"iou", options.iou},
                                    {"text_threshold", options.text_threshold}}) {
    if (!(value >= 0 && value <= 1)) return Invalid(name, " is ", value, ". Use 0 to 1.");
  }
  if (options.max_det < 1) return Invalid("max_det is ", options.max_det, ". Use 1 or more.");
  for (const int id : options.classes) {
    if (id < 0 || id >= classes) {
      return Invalid("classes has ", id, ", but this model's are 0 to ", classes - 1, ".");
    }
  }
  if (options.crop_pct != 0 && !(options.crop_pct >= 0.1 && options.crop_pct <= 1))
    return Invalid("crop_pct is ", options.crop_pct, ". Use 0.1 to 1.");
  if (const std::string& filter = options.interpolation;
      !filter.empty() && filter != "bilinear" && filter != "bicubic")
    return Invalid("interpolation is '", filter, "'. Use bilinear or bicubic.");
  if (options.tile != 0 && (options.tile < 64 || options.tile > kMaxInputSide))
    return Invalid("tile is ", options.tile, ". Use 64 to ", kMaxInputSide, ", or 0.");
  for (const auto& [box, confidence, id] :
       options.regions ? std::span(*options.regions) : std::span<const Detection>()) {
    if (!(std::abs(box.x1) + std::abs(box.y1) + std::abs(box.x2) + std::abs(box.y2) +
              std::abs(confidence) <
          1e8))
      return Invalid("a region's corners are not pixels of any image.");
  }
  if (options.points_per_side < 1 || options.points_per_side > 128)
    return Invalid("points_per_side is ", options.points_per_side, ". Use 1 to 128.");
  const ImageSize size = options.imgsz.value_or(ImageSize{1, 1});
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxInputSide) {
    return Invalid("imgsz is ", Text(size), ". Each side must be 1 to ", kMaxInputSide, ".");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Model::State::Use(int network, ImageSize size, Executable::User use) const {
  return Guarded([&] { return executables[network]->Use(size, pool, use); });
}

Results Model::State::NoResults(ImageSize image) const {
  return {.original_size = image, .names = names, .task = FindTask(info.task)->name};
}

absl::Status Model::State::RunSteps(ImageSize size, Speed& speed,
                                    absl::FunctionRef<absl::Status(Runner&)> work) const {
  struct Steps final : Runner {
    Steps(const State& of, ImageSize asked, Speed& times)
        : Runner(of.parameters, of.pool, asked, of.exported()), state(of), speed(times) {}

    absl::Status Run(int network, ImageSize input, Fill fill, Read read) override {
      return state.Use(network, input, [&](Session& session) {
        fill(session.inputs()[0].data());
        speed.preprocess_ms += watch.LapMs();
        LY_RETURN_IF_ERROR(session.Run(pool, {}));
        speed.forward_ms += watch.LapMs();
        const absl::Status status = read(session.outputs());
        speed.postprocess_ms += watch.LapMs();
        return status;
      });
    }

    const State& state;
    Speed& speed;
    Stopwatch watch;
  };
  Steps steps(*this, size, speed);
  return About(info.path.empty() ? "model" : info.path.string(),
               Guarded([&] { return work(steps); }));
}

absl::StatusOr<ImageSize> Model::State::InputSize(const PredictOptions& options) const {
  LY_RETURN_IF_ERROR(CheckOptions(options, static_cast<int>(names->size())));
  if (!options.prompts.empty() && !info.takes_prompts)
    return Invalid(info.family, " takes no points or boxes as prompts. Use mobilesam.");
  const ImageSize asked = options.imgsz.value_or(checkpoint.imgsz),
                  size = definition.Allowed(asked);
  LY_RETURN_IF_ERROR(CheckCanvas(definition, info.family, asked));
  if (exported() && size != info.input_size) {
    return Invalid("imgsz is ", Text(asked), ", but this file was exported for ",
                   Text(info.input_size), ". Export it again at that size.");
  }
  if (size != asked && !definition.canvas && last_rounded.exchange(asked) != asked) {
    Warn(absl::StrCat("imgsz ", Text(asked), " is not a size that ", info.family, " allows; using ",
                      Text(size), "."));
  }
  return size;
}

absl::Status Model::State::Run(Session& session, const ImageView& image,
                               const PredictOptions& options, Results& results,
                               std::span<double> step_ms) const {
  results = NoResults(image.size());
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
  if (!definition.decode) return absl::OkStatus();  // Only its network is being profiled.
  if (const absl::Status decoded = definition.decode(
          {session.outputs(), placement, size, image.size(), pool}, options, results);
      !decoded.ok())
    return named(decoded);
  results.speed.postprocess_ms = watch.LapMs();
  return absl::OkStatus();
}

absl::Status Model::State::RunOnGpu(Session& session, const ImageView& image,
                                    const PredictOptions& options, Results& results) const {
  using enum DetectionJob::Rows;
  const std::optional<QueryDecoding>& queries = definition.queries;
  const auto class_of = [&](int column) {
    const int id = queries ? queries->ClassOf(column) : column;
    if (id < 0 && queries->skips_gaps) return DetectionJob::kUnwanted;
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
    job.max_candidates = std::min(options.max_det, queries->most);
    job.boxes_first = queries->boxes_first;
  } else {
    const bool corners = definition.anchors->layout == RowLayout::kCorners;
    job.rows = corners ? kCorners : kCentreSizeObjectness;
    job.row_axis = definition.anchors->anchor_axis;
    job.max_candidates = corners ? std::max(options.max_det, kMaxCornerCandidates) : INT_MAX;
  }
  return session.Detect(job, results);
}

absl::StatusOr<std::vector<std::vector<float>>> RawOutputsOf(const Model& model, int network,
                                                             ImageSize size, Runner::Fill fill) {
  std::vector<std::vector<float>> outputs;
  LY_RETURN_IF_ERROR(ModelInternals::Use(model, network, size, [&](Session& session) {
    fill(session.inputs()[0].data());
    LY_RETURN_IF_ERROR(session.Run(ModelInternals::PoolOf(model), {}));
    for (const View& output : session.outputs()) {
      const Tensor copy = CopyOf(output);
      outputs.emplace_back(copy.floats().begin(), copy.floats().end());
    }
    return absl::OkStatus();
  }));
  return outputs;
}

absl::StatusOr<std::vector<std::vector<float>>> RawOutputsOf(const Model& model,
                                                             const ImageView& image,
                                                             ImageSize size) {
  return RawOutputsOf(model, 0, size, [&](float* input) {
    Preprocess(image, ModelInternals::PartsOf(model).definition.preprocessing, size, input,
               ModelInternals::PoolOf(model));
  });
}

absl::StatusOr<ImageSize> Model::InputSize(const PredictOptions& options) const {
  return state_->InputSize(options);
}

absl::StatusOr<Results> Model::Predict(const ImageView& image,
                                       const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  if (state_->awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model seeker, ModelInternals::WithOwnClasses(*this));
    return seeker.Predict(image, options);
  }
  Results results = state_->NoResults(image.size());
  const auto& predict = state_->definition.predict;
  LY_RETURN_IF_ERROR(predict ? state_->RunSteps(size, results.speed,
                                                [&](Runner& runner) {
                                                  return predict(runner, image, options, results);
                                                })
                             : state_->Use(0, size, [&](Session& session) {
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
  if (state_->awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model seeker, ModelInternals::WithOwnClasses(*this));
    return seeker.Profile(image, runs, options);
  }
  std::vector<LayerProfile> layers;
  LY_RETURN_IF_ERROR(state_->Use(0, size, [&](Session& session) {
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
