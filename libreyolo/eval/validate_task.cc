#include "libreyolo/eval/validate_task.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/data/task_labels.h"
#include "libreyolo/eval/headline.h"
#include "libreyolo/eval/items.h"
#include "libreyolo/eval/maps.h"
#include "libreyolo/eval/panoptic.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

namespace {

using eval::Map;
using eval::MetricState;

enum class CanvasFit { kNone, kFit, kStretch };

struct DenseScoring {
  CanvasFit canvas;
  void (*accumulate)(const Map&, const Map&, MetricState&);
  NamedMetrics (*finish)(const MetricState&);
};

// Pillow's nearest neighbours, whose positions it adds up.
std::vector<int> NearestSources(int inputs, int outputs) {
  std::vector<int> sources;
  const double step = 1.0 * inputs / outputs;
  for (double at = step / 2; std::ssize(sources) < outputs;)
    sources.push_back(static_cast<int>(std::exchange(at, at + step)));
  return sources;
}

// Vectors are averaged, and other labels picked.
void PutOnCanvas(ImageSize canvas, CanvasFit how, Image& image, Map& label, ThreadPool& pool) {
  const auto [height, width] = image.size();
  const double ratio = std::min(1.0 * canvas.height / height, 1.0 * canvas.width / width);
  const auto scaled = [&](int side) {
    return std::max(1, static_cast<int>(std::lrint(side * ratio)));
  };
  const ImageSize size =
      how == CanvasFit::kStretch ? canvas : ImageSize{scaled(height), scaled(width)};
  const Image resized = PillowCrop(image, size, false, 0, 0, size);
  const int64_t channels = label.channels;
  image = Image(canvas);
  Map placed = {canvas, label.channels,
                std::vector<float>(channels * canvas.height * canvas.width, NAN)};
  const std::vector<int> rows = NearestSources(height, size.height),
                         columns = NearestSources(width, size.width);
  for (int y = 0; y < canvas.height; ++y) {
    std::fill_n(image.row(y), 3 * canvas.width, 114);
    if (y >= size.height) continue;
    std::copy_n(resized.row(y), 3 * size.width, image.row(y));
    for (int x = 0; x < size.width; ++x)
      std::copy_n(&label.values[(int64_t{rows[y]} * width + columns[x]) * channels], channels,
                  &placed.values[(int64_t{y} * canvas.width + x) * channels]);
  }
  if (channels == 3) {
    std::ranges::replace_if(label.values, [](float value) { return std::isnan(value); }, 0);
    for (size_t i = 0; i < label.values.size(); i += 3) {
      const std::span<float> vector = std::span(label.values).subspan(i, 3);
      const float length = std::max(std::hypot(vector[0], vector[1], vector[2]), 1e-12f);
      for (float& part : vector) part /= length;
    }
    Resample(View{label.values.data(), {{1, 3, height, width}, {0, 1, 3 * int64_t{width}, 3}}},
             SmoothTaps(height, size.height, false), SmoothTaps(width, size.width, false), pool,
             [&](int64_t y, std::span<const float> row) {
               for (float* out = &placed.values[3 * y * canvas.width]; const float value : row) {
                 if (!std::isnan(*out)) *out = value;
                 ++out;
               }
             });
  }
  label = std::move(placed);
}

Map MapOf(Results& results) {
  if (!results.class_map.empty())
    return {results.class_map.size,
            1,
            {results.class_map.values.begin(), results.class_map.values.end()}};
  if (results.restored.empty()) return std::move(results.map);
  Map map = {results.restored.size, 3};
  for (const float level : results.restored.values) map.values.push_back(level / 255);
  return map;
}

struct Job {
  std::vector<Sample> samples;
  // May change the image, and returns what scores the results.
  using Scorer = std::function<absl::Status(Results&, MetricState&)>;
  std::function<absl::StatusOr<Scorer>(const Sample&, Image&)> prepare;
  NamedMetrics (*finish)(const MetricState&);
};

Job DenseJob(DenseScoring task, const SplitImages& split, const Model& model, ImageSize canvas) {
  return {
      {},
      [=, &model](const Sample& sample, Image& image) -> absl::StatusOr<Job::Scorer> {
        LY_ASSIGN_OR_RETURN(Map label, ReadLabelMap(split, sample.path, model.loaded().task->id,
                                                    static_cast<int>(model.info().names.size())));
        if (task.canvas != CanvasFit::kNone && label.size == image.size() &&
            !model.loaded().definition.cuts_up_images)
          PutOnCanvas(canvas, task.canvas, image, label, model.loaded().pool());
        return [task, &sample, label = std::move(label)](Results& results, MetricState& sums) {
          const Map map = MapOf(results);
          if (map.size != label.size)
            return Invalid(sample.path, ": its label is ", label.size.width, "x", label.size.height,
                           ", but must be ", map.size.width, "x", map.size.height, ".");
          task.accumulate(map, label, sums);
          return absl::OkStatus();
        };
      },
      task.finish};
}

// For labels that are all read beforehand.
Job SimpleJob(std::function<void(const Sample&, const Results&, MetricState&)> accumulate,
              NamedMetrics (*finish)(const MetricState&)) {
  return {{},
          [accumulate = std::move(accumulate)](const Sample& sample, Image&) -> Job::Scorer {
            return [&](Results& results, MetricState& sums) {
              accumulate(sample, results, sums);
              return absl::OkStatus();
            };
          },
          finish};
}

Job PanopticJob(PanopticLabels labels) {
  return {{},
          [labels = std::move(labels)](const Sample& sample,
                                       Image& image) -> absl::StatusOr<Job::Scorer> {
            const PanopticLabel& label =
                labels.by_image.at(std::filesystem::path(sample.path).filename());
            LY_ASSIGN_OR_RETURN(PixelMap<int32_t> map, label.ReadMap());
            if (map.size != image.size())
              return Invalid(label.file.string(), ": its size is not that of ", sample.path, ".");
            return [&, map = std::move(map)](Results& results, MetricState& sums) {
              eval::AccumulatePanoptic(results, map, label, labels.is_thing, sums);
              return absl::OkStatus();
            };
          },
          eval::PanopticMetrics};
}

absl::StatusOr<Job> PointJob(const Model& model, const std::filesystem::path& data,
                             const std::string& split) {
  LY_ASSIGN_OR_RETURN(Dataset dataset, LoadDataset(data, split, model.info().names));
  UseModelsClassIds(model.info().names, dataset);
  std::vector<Sample> samples = std::exchange(dataset.samples, {});
  Job job = SimpleJob(
      [=](const Sample& sample, const Results& results, MetricState& sums) {
        eval::AccumulatePoints(results, dataset.LabelsOf(sample, results.original_size), sums);
      },
      eval::PointMetrics);
  job.samples = std::move(samples);
  return job;
}

// Removes the images that have no label from `split`.
absl::StatusOr<Job> JobForImages(const Model& model, SplitImages& split,
                                 const ValidateOptions& options) {
  const std::vector<std::string>& names = model.info().names;
  const auto dense = [&](DenseScoring scoring) {
    return DenseJob(scoring, split, model, *model.InputSize(options.predict));
  };
  const auto keep_labelled = [&](const auto& labels_by_name) {
    std::erase_if(split.images, [&](const std::filesystem::path& image) {
      return !labels_by_name.contains(image.filename());
    });
  };
  using enum TaskId;
  switch (model.loaded().task->id) {
    case kClassify: {
      LY_ASSIGN_OR_RETURN(const std::vector<int> classes, ClassesOfFolders(split, names));
      return SimpleJob(
          [=](const Sample& sample, const Results& results, MetricState& sums) {
            eval::AccumulateClass(results.probabilities, classes[sample.id], sums);
          },
          eval::ClassifyMetrics);
    }
    case kPanoptic: {
      LY_ASSIGN_OR_RETURN(PanopticLabels labels, ReadPanopticLabels(split, names));
      keep_labelled(labels.by_image);
      return PanopticJob(std::move(labels));
    }
    case kOcr: {
      LY_ASSIGN_OR_RETURN(const auto labels, ReadTextLabels(split, options.split));
      keep_labelled(labels);
      return SimpleJob(
          [=](const Sample& sample, const Results& results, MetricState& sums) {
            eval::AccumulateText(results.text_lines,
                                 labels.at(std::filesystem::path(sample.path).filename()), sums);
          },
          eval::TextMetrics);
    }
    // As Python does, most maps are scored on the network's canvas, not at the image's size.
    case kSemantic:
      return dense({CanvasFit::kFit, eval::AccumulateSemantic, eval::SemanticMetrics});
    case kDepth:
      return dense({CanvasFit::kFit, eval::AccumulateDepth, eval::DepthMetrics});
    case kNormal:
      return dense({CanvasFit::kFit, eval::AccumulateNormals, eval::NormalMetrics});
    case kEdge:
      return dense({CanvasFit::kStretch, eval::AccumulateEdges, eval::EdgeMetrics});
    case kRestore:
      return dense({CanvasFit::kNone, eval::AccumulateRestored, eval::RestoreMetrics});
    case kMatte:
      return dense({CanvasFit::kNone, eval::AccumulateMatte, eval::MatteMetrics});
    case kDetect:
    case kSegment:
    case kPose:
    case kObb:
    case kPoint:
    case kGaze:
    case kEmbed:
    case kMesh:
    case kUnsupported:
      break;
  }
  return absl::InternalError("this task's labels are not read image by image.");
}

absl::StatusOr<Job> JobOf(const Model& model, const std::filesystem::path& data,
                          const ValidateOptions& options) {
  const TaskId task = model.loaded().task->id;
  if (HeadlineMetric(task).empty())
    return Invalid("the task ", NameOf(task), " has no metric to validate.");
  if (task == TaskId::kPoint) return PointJob(model, data, options.split);
  LY_ASSIGN_OR_RETURN(SplitImages split, ListSplit(data, options.split, task));
  LY_ASSIGN_OR_RETURN(Job job, JobForImages(model, split, options));
  for (const std::string& image : split.images)
    job.samples.push_back({image, std::ssize(job.samples)});
  return job;
}

}  // namespace

absl::StatusOr<Validation> ValidateTask(const Model& model, const std::filesystem::path& data,
                                        const ValidateOptions& options) {
  LY_ASSIGN_OR_RETURN(const Job job, JobOf(model, data, options));
  if (!options.predictions_file.empty() || !options.plots_folder.empty())
    Warn("Predictions and plots are saved only for the tasks that find boxes.");
  Validation validation;
  MetricState sums;
  ProgressBar bar("Validating", std::ssize(job.samples));
  for (const Sample& sample : job.samples) {
    if (options.stop && *options.stop) break;
    bar.Advance();
    absl::StatusOr<Image> image = ReadSample(sample);
    const absl::StatusOr<Job::Scorer> score =
        image.ok() ? job.prepare(sample, *image) : image.status();
    absl::Status status = score.status();
    if (status.ok()) {
      absl::StatusOr<Results> predicted =
          About(sample.path, model.Predict(*image, options.predict));
      // A model that keeps the image's shape or size cannot take every image.
      if (absl::IsInvalidArgument(predicted.status())) {
        validation.skipped.push_back(predicted.status());
        continue;
      }
      LY_ASSIGN_OR_RETURN(Results results, std::move(predicted));
      status = (*score)(results, sums);
      validation.images += status.ok();
      for (const auto stage : {&Speed::preprocess_ms, &Speed::forward_ms, &Speed::postprocess_ms})
        validation.speed.*stage += results.speed.*stage / static_cast<double>(job.samples.size());
    }
    if (!status.ok()) validation.skipped.push_back(status);
  }
  if (validation.images == 0 && !(options.stop && *options.stop))
    return absl::FailedPreconditionError(absl::StrCat(
        data.string(), ": none of its images can be used. ",
        validation.skipped.empty() ? "None is labelled." : validation.skipped[0].message()));
  validation.named = job.finish(sums);
  return validation;
}

}  // namespace libreyolo
