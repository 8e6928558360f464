#include "tools/cli/job.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/gpu_memory.h"
#include "libreyolo/base/status.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/options/prompt_keys.h"
#include "libreyolo/pipeline/pipeline.h"
#include "libreyolo/pipeline/predictor.h"
#include "libreyolo/pipeline/sieve.h"
#include "libreyolo/tasks/tasks.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/job_keys.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/report.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

namespace fs = std::filesystem;

absl::Status LoadDetector(const Arguments& arguments, const Model& model, Job& job) {
  if (model.info().takes_prompts && !arguments.Has("detector")) return absl::OkStatus();
  const char* key = arguments.Has("detector") ? "detector" : "face_detector";
  if (!arguments.Has(key)) return absl::OkStatus();
  if (!LooksAtRegions(model) || arguments.Has("boxes"))
    return Fail(kConfigConflict,
                "boxes and detector are for models of one person or face, such as hrnet and l2cs.",
                "Give one of the two, and only to such a model.");
  absl::StatusOr<Model> detector = Model::Load(
      arguments.Text(key), {.threads = model.info().threads, .device = model.info().device});
  const ErrorCode code = CodeOfLoadError(detector.status());
  LY_ASSIGN_OR_RETURN(job.detector, WithCode(code, std::move(detector)));
  return absl::OkStatus();
}

// Also asks the model for the classes that are only to be blurred.
absl::StatusOr<Sieve> ReadSieve(const Arguments& arguments, const Model& model,
                                PredictOptions& options) {
  Sieve sieve = {.min_area = arguments.Number("min_area"), .kept_classes = options.classes};
  if (arguments.Has("max_area")) sieve.max_area = arguments.Number("max_area");
  for (const char* key : {"min_area", "max_area", "blur"}) {
    if (arguments.Has(key) && !HasDetections(TaskIdOf(model.info().task)))
      return Fail(
          kConfigUnsupported,
          absl::StrCat(key, " needs boxes, but this model's task is ", model.info().task, "."),
          "Leave it out.");
  }
  if (!arguments.Has("blur")) return sieve;
  LY_ASSIGN_OR_RETURN(sieve.blurred_classes, ReadClassIds(arguments, "blur", model));
  if (!options.classes.empty())
    options.classes.insert(options.classes.end(), sieve.blurred_classes.begin(),
                           sieve.blurred_classes.end());
  return sieve;
}

// An image that the model or a format cannot take is skipped, unless it is all that there is to do.
// The other frames of a video would fail alike.
absl::Status SkipOrFail(const absl::Status& error, const Job& job, Frame& frame) {
  const absl::Status named = About(DisplayName(frame.source->location), error);
  if (job.sources.items.size() == 1 || !frame.clip.empty()) return named;
  frame.status = named;
  return absl::OkStatus();
}

absl::Status Detect(const Predictor& predictor, const Job& job, std::span<Frame* const> frames) {
  std::vector<ImageView> images;
  for (const Frame* frame : frames) images.push_back(frame->image);
  absl::StatusOr<std::vector<Results>> results = predictor.Predict(images);
  const absl::Status& status = results.status();
  if (absl::IsInvalidArgument(status) ||
      (absl::IsResourceExhausted(status) && !IsGpuOutOfMemory(status))) {
    if (frames.size() == 1) return SkipOrFail(status, job, *frames[0]);
    // A batch knows its images by number alone.
    for (size_t i = 0; i < frames.size(); ++i)
      LY_RETURN_IF_ERROR(Detect(predictor, job, frames.subspan(i, 1)));
    return absl::OkStatus();
  }
  LY_RETURN_IF_ERROR(status);
  for (size_t i = 0; i < frames.size(); ++i) frames[i]->results = std::move((*results)[i]);
  return absl::OkStatus();
}

absl::Status WithSavingCode(const absl::Status& status) {
  return WithCode(absl::IsFailedPrecondition(status) ? kConfigConflict : kIoError, status);
}

absl::Status Process(const Model& model, const PredictOptions& options, const Sieve& sieve,
                     const Job& job, int batch, Report& report) {
  const std::atomic<bool>& interrupted = CatchInterrupts();
  Outputs outputs(job.outputs);
  LY_RETURN_IF_ERROR(
      WithSavingCode(outputs.Open(job.sources, job.frames.sequence, model.info().names)));
  Predictor predictor = {
      .model = model, .options = options, .detector = job.detector, .stop = &interrupted};
  if (job.outputs.tiled) predictor.tile_overlap = job.outputs.tiled->tiling.overlap_ratio;
  const int threads = model.info().threads;
  const auto predict = [&](std::span<Frame* const> frames) {
    const absl::Status done = Detect(predictor, job, frames);
    return WithCode(CodeOfPredictError(done), done);
  };
  std::optional<Follower> follower;
  if (job.following) follower.emplace(*job.following);
  const auto follow = [&](Frame& frame) {
    if (frame.has_image()) sieve.Apply(frame);
    if (follower) follower->Follow(frame);
  };
  const auto save = [&](Frame& frame) {
    const absl::Status saved = outputs.Save(frame);
    return WithSavingCode(absl::IsInvalidArgument(saved) ? SkipOrFail(saved, job, frame) : saved);
  };
  const auto add = [&](Frame& frame) {
    if (frame.status.ok()) LY_RETURN_IF_ERROR(WithSavingCode(outputs.Add(frame)));
    return report.Add(frame);
  };
  absl::Status status = RunPipeline(job.sources,
                                    {.frames = job.frames,
                                     .batch = batch > 0 ? batch : threads,
                                     .io_threads = std::min((threads + 1) / 2, 16)},
                                    {predict, follow, save, add}, interrupted);
  if (absl::IsCancelled(status)) status = absl::OkStatus();  // The report tells of it.
  for (Frame& end : follower ? follower->MissingEnds() : std::vector<Frame>()) {
    follow(end);
    status.Update(add(end));
  }
  status.Update(outputs.Finish());
  status.Update(report.Finish(interrupted));
  return status;
}

absl::Status AskForDataset(const Arguments& arguments, TaskId task, Job& job) {
  if (!FindsBoxes(task) && task != TaskId::kClassify)
    return Fail(kConfigUnsupported,
                absl::StrCat("save_dataset cannot save the task ", NameOf(task), "."),
                "Use a model for detect, segment, pose, obb or classify.");
  if (arguments.Has("blur"))
    return Fail(kConfigConflict,
                "A dataset links to the original images, which blur does not change.",
                "Leave out blur or save_dataset.");
  job.outputs.dataset = {task, fs::path(arguments.Text("model")).filename()};
  return absl::OkStatus();
}

}  // namespace

absl::Status RunJob(Job job, const Arguments& arguments, Console& console) {
  LY_RETURN_IF_ERROR(ReadJobKeys(arguments, job));
  LY_ASSIGN_OR_RETURN(const Model model, LoadPromptedModel(arguments));
  LY_ASSIGN_OR_RETURN(PredictOptions options, ReadPredictOptions(arguments, model));
  if (!arguments.Has("conf")) options.conf = job.conf.value_or(model.info().conf);
  LY_RETURN_IF_ERROR(ReadPrompts(arguments, model, options));
  LY_RETURN_IF_ERROR(LoadDetector(arguments, model, job));
  const TaskId task = TaskIdOf(model.info().task);
  if (job.following && !HasDetections(task))
    return Fail(
        kConfigUnsupported,
        absl::StrCat("Tracking needs boxes, but this model's task is ", model.info().task, "."),
        "Use predict.");
  if (job.following) job.following->trails = job.outputs.annotated;
  LY_ASSIGN_OR_RETURN(const Sieve sieve, ReadSieve(arguments, model, options));
  if (arguments.Flag("save_dataset")) LY_RETURN_IF_ERROR(AskForDataset(arguments, task, job));
  job.outputs.boxes_only = task == TaskId::kDetect;
  if (task == TaskId::kRestore && !arguments.Has("output_file_format"))
    job.outputs.image_extension = ".png";
  LY_ASSIGN_OR_RETURN(const std::optional<double> overlap,
                      ReadTileOverlap(arguments, model, options));
  if (overlap)
    job.outputs.tiled = {
        {options.imgsz->width, *overlap}, model.info().family, model.info().size, options};
  const bool in_run_folder = job.outputs.any() && !arguments.Has("output_path");
  if (in_run_folder) {
    LY_ASSIGN_OR_RETURN(job.outputs.folder, NewRunFolder(arguments));
  }
  const fs::path& output = job.outputs.file.empty() ? job.outputs.folder : job.outputs.file;
  Report report(console, job.sources,
                {.description = {.source = job.source,
                                 .model = arguments.Text("model"),
                                 .family = model.info().family,
                                 .device = model.info().device,
                                 .input_size = *options.imgsz},
                 .output_path = output,
                 .stream = arguments.Flag("stream"),
                 .verbose = arguments.Flag("verbose"),
                 .vid_stride = job.frames.vid_stride});
  const absl::Status status =
      Process(model, options, sieve, job, arguments.Integer("batch"), report);
  // Removes only an empty folder, and not one that other shards may be about to use.
  if (!status.ok() && in_run_folder && !arguments.Flag("exist_ok")) rmdir(output.c_str());
  return status;
}

}  // namespace libreyolo::cli
