#include "tools/cli/job.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/gpu_memory.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/pipeline/pipeline.h"
#include "libreyolo/pipeline/predictor.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/prompt_keys.h"
#include "tools/cli/report.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

namespace fs = std::filesystem;

// A comma separates items only where the whole is no URL, {a,b} pattern or existing path.
std::vector<std::string> SourceItems(const Arguments& arguments) {
  const std::string& text = arguments.Text("source");
  const bool whole = access(text.c_str(), F_OK) == 0 || !Url(text).scheme.empty() ||
                     (text.find('{') != text.npos && !text.ends_with(']'));
  return whole ? std::vector{text} : arguments.List("source");
}

std::string SourceAsShown(const Arguments& arguments) {
  if (!arguments.Has("source")) return SampleSource().items[0].location;
  std::string text = arguments.Text("source");
  for (const std::string& item : SourceItems(arguments))
    absl::StrReplaceAll({{item, DisplayName(item)}}, &text);
  return text;
}

absl::Status ApplyShard(const std::string& text, Job& job) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  int shard = 0, count = 0;
  const bool parsed =
      absl::SimpleAtoi(parts.first, &shard) && absl::SimpleAtoi(parts.second, &count);
  if (!parsed || count < 1 || shard < 0 || shard > count) {
    return Fail(parsed ? kConfigRangeError : kConfigTypeError,
                absl::StrCat("shard is '", text, "'."),
                "Write i/n, with i from 0 to n-1 or from 1 to n.");
  }
  if (!job.frames.sequence.empty()) {
    return Fail(kConfigConflict, "shard would split one sequence of images.",
                "Shard videos instead.");
  }
  KeepShard(shard, count, job.sources);
  absl::StrAppend(&job.outputs.table_stem, "-", shard, "of", count);
  return absl::OkStatus();
}

// `output_path` names a file if it ends like an image or a video, and otherwise a folder.
absl::Status ReadOutputPath(const std::string& path, Job& job) {
  OutputOptions& outputs = job.outputs;
  outputs.folder = path;
  if (!outputs.any()) outputs.annotated = true;
  if (!HasImageExtension(path) && !HasVideoExtension(path)) return absl::OkStatus();
  if (job.sources.items.size() > 1 && job.frames.sequence.empty()) {
    return Fail(kConfigConflict, "output_path names one file, but there are several sources.",
                "Name a folder.");
  }
  outputs.annotated = true;
  outputs.file = path;
  outputs.folder = outputs.file.parent_path();
  const std::string extension = ExtensionOf(path);
  const auto has = [&](Source::Kind kind) {
    return std::ranges::count(job.sources.items, kind, &Source::kind) > 0;
  };
  using enum Source::Kind;
  const bool video = !job.frames.sequence.empty() || has(kVideo) || has(kStream) || has(kCamera);
  if (extension == ".mp4" ? !video && (has(kImage) || has(kSample))
                          : video || !FormatOfExtension(extension)) {
    return Fail(kConfigUnsupported, absl::StrCat("This source cannot be saved as ", extension, "."),
                "Images are saved as .jpg, .png or .webp, and videos as .mp4.");
  }
  return absl::OkStatus();
}

absl::Status ReadJobKeys(const Arguments& arguments, Job& job) {
  if (arguments.Flag("show")) {
    return Fail(kConfigUnsupported, "show needs a window, which this program cannot open.",
                "Use save=true.");
  }
  job.frames.vid_stride = arguments.Integer("vid_stride");
  job.frames.stream_buffer = arguments.Flag("stream_buffer");
  job.frames.reconnect_seconds = arguments.Number("reconnect");
  OutputOptions& outputs = job.outputs;
  outputs.annotated = arguments.Flag("save");
  outputs.label_confidences = arguments.Flag("save_conf");
  outputs.polygons = arguments.Flag("save_polygons");
  outputs.overwrite_labels = arguments.Flag("overwrite_labels");
  outputs.labels = arguments.Flag("save_txt") || outputs.label_confidences ||
                   (outputs.polygons && !arguments.Flag("save_json"));
  outputs.crops = arguments.Flag("save_crop");
  outputs.csv = arguments.Flag("save_csv");
  outputs.coco = arguments.Flag("save_json");
  const std::string& format = arguments.Text("output_file_format");
  outputs.image_extension = ExtensionOf("." + format);
  if (!FormatOfExtension(outputs.image_extension)) {
    return Fail(kConfigUnsupported, absl::StrCat("output_file_format is '", format, "'."),
                "Use jpg, png or webp.");
  }
  if (arguments.Has("output_path"))
    LY_RETURN_IF_ERROR(ReadOutputPath(arguments.Text("output_path"), job));
  return arguments.Has("shard") ? ApplyShard(arguments.Text("shard"), job) : absl::OkStatus();
}

absl::StatusOr<TiledRun> ReadTiling(const Arguments& arguments, const ModelInfo& model,
                                    PredictOptions& options) {
  if (arguments.Has("imgsz") && options.imgsz->height != options.imgsz->width) {
    return Fail(kInvalidImgsz, "Tiles are square, but imgsz is not.", "Give imgsz as one number.");
  }
  const int side = std::max(options.imgsz->height, options.imgsz->width);
  options.imgsz = {side, side};
  return TiledRun{{side, arguments.Number("overlap_ratio")}, model.family, model.size, options};
}

absl::Status ReadRegions(const Arguments& arguments, const Model& model, PredictOptions& options,
                         Job& job) {
  if (model.info().takes_prompts && !arguments.Has("detector")) return absl::OkStatus();
  const char* key = arguments.Has("detector") ? "detector" : "face_detector";
  if (!arguments.Has("boxes") && !arguments.Has(key)) return absl::OkStatus();
  if (!LooksAtRegions(model) || (arguments.Has("boxes") && arguments.Has(key)))
    return Fail(kConfigConflict,
                "boxes and detector are for models of one person or face, such as hrnet and l2cs.",
                "Give one of the two, and only to such a model.");
  if (arguments.Has(key)) {
    absl::StatusOr<Model> detector = Model::Load(
        arguments.Text(key), {.threads = model.info().threads, .device = model.info().device});
    const ErrorCode code = absl::IsNotFound(detector.status()) ? kModelNotFound : kModelLoadFailed;
    LY_ASSIGN_OR_RETURN(job.detector, WithCode(code, std::move(detector)));
    return absl::OkStatus();
  }
  LY_ASSIGN_OR_RETURN(const std::vector<Box> boxes, ReadBoxes(arguments));
  options.regions.emplace();
  for (const Box& box : boxes) options.regions->push_back({box, 1});
  return absl::OkStatus();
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
  for (size_t i = 0; i < frames.size(); ++i) {
    frames[i]->results = std::move((*results)[i]);
    job.refine(*frames[i]);
  }
  return absl::OkStatus();
}

absl::Status WithSavingCode(const absl::Status& status) {
  return WithCode(absl::IsFailedPrecondition(status) ? kConfigConflict : kIoError, status);
}

absl::Status Process(const Model& model, const PredictOptions& options, const Job& job, int batch,
                     Report& report) {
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
                                    {predict, save, add}, interrupted);
  if (absl::IsCancelled(status)) status = absl::OkStatus();  // The report tells of it.
  status.Update(outputs.Finish());
  status.Update(report.Finish(interrupted));
  return status;
}

}  // namespace

Options JobKeys() {
  const Options own = {
      {"batch", Type::kInteger, "0", "Images predicted together; 0 for one on each thread.", 0,
       4096},
      {"shard", Type::kText, "", "i/n: do only every nth source, to split a job."},
      {"tiling", Type::kFlag, "", "Predict on overlapping tiles of imgsz, to find small objects."},
      {"overlap_ratio", Type::kNumber, "0.2", "Fraction by which neighbouring tiles overlap.", 0,
       0.9},
      {"detector", Type::kText, "", "Model that finds the people for hrnet or the faces for l2cs."},
      {"face_detector", Type::kText, "", "The same as detector."},
      {"vid_stride", Type::kInteger, "1", "Use every nth frame.", 1},
      {"stream", Type::kFlag, "", "With --json, print a line for each image or frame."},
      {"stream_buffer", Type::kFlag, "", "Keep every frame of a live source, not only the newest."},
      {"reconnect", Type::kNumber, "30", "Seconds to wait for a live source that dropped."},
      {"save", Type::kFlag, "", "Save pictures of the results, and dense maps as .npy files."},
      {"save_txt", Type::kFlag, "", "Save YOLO labels."},
      {"save_conf", Type::kFlag, "", "Save YOLO labels with confidences."},
      {"save_polygons", Type::kFlag, "", "Save masks as polygons, in labels and with save_json."},
      {"overwrite_labels", Type::kFlag, "", "Let saved labels replace those of a dataset."},
      {"save_crop", Type::kFlag, "", "Save each detection as an image."},
      {"save_csv", Type::kFlag, "", "Save a table of the results."},
      {"save_json", Type::kFlag, "", "Save the results as a COCO dataset."},
      {"output_path", Type::kText, "", "Save to this folder or file, not to a run's folder."},
      {"output_file_format", Type::kText, "jpg", "jpg, png or webp."},
      {"verbose", Type::kFlag, "", "End with the mean time of each stage."},
      {.key = "show", .type = Type::kFlag, .listed = false},  // It is refused, with advice.
  };
  return Joined({own, PromptKeys()});
}

absl::StatusOr<Sources> ReadSources(const Arguments& arguments, Order order) {
  // With exist_ok the folder may be the user's own, whose images are sources like any other.
  const fs::path run_folder = arguments.Flag("exist_ok")
                                  ? fs::path()
                                  : fs::path(arguments.Text("project")) / arguments.Text("name");
  absl::StatusOr<Sources> sources = FindSources(SourceItems(arguments), order, run_folder);
  const ErrorCode code = absl::IsUnimplemented(sources.status())
                             ? kConfigUnsupported
                             : CodeOfSourceError(sources.status());
  return WithCode(code, std::move(sources));
}

absl::Status RunJob(Job job, const Arguments& arguments, Console& console) {
  LY_RETURN_IF_ERROR(ReadJobKeys(arguments, job));
  LY_ASSIGN_OR_RETURN(const Model model, LoadPromptedModel(arguments));
  LY_ASSIGN_OR_RETURN(PredictOptions options, ReadPredictOptions(arguments, model));
  if (!arguments.Has("conf") && !job.outputs.tracking) options.conf = model.info().conf;
  LY_RETURN_IF_ERROR(ReadPrompts(arguments, model, options));
  LY_RETURN_IF_ERROR(ReadRegions(arguments, model, options, job));
  const TaskId task = TaskIdOf(model.info().task);
  if (task != TaskId::kDetect && (arguments.Flag("tiling") || job.outputs.tracking))
    return Fail(kConfigUnsupported,
                absl::StrCat("Tracking and tiling are for detectors, but this model's task is ",
                             model.info().task, "."),
                "Use predict without tiling.");
  job.outputs.boxes_only = task == TaskId::kDetect;
  if (task == TaskId::kRestore && !arguments.Has("output_file_format"))
    job.outputs.image_extension = ".png";
  if (arguments.Flag("tiling")) {
    LY_ASSIGN_OR_RETURN(job.outputs.tiled, ReadTiling(arguments, model.info(), options));
  }
  const bool in_run_folder = job.outputs.any() && !arguments.Has("output_path");
  if (in_run_folder) {
    LY_ASSIGN_OR_RETURN(job.outputs.folder, NewRunFolder(arguments));
  }
  const fs::path& output = job.outputs.file.empty() ? job.outputs.folder : job.outputs.file;
  Report report(console, job.sources,
                {.source = SourceAsShown(arguments),
                 .model = arguments.Text("model"),
                 .family = model.info().family,
                 .device = model.info().device,
                 .input_size = *options.imgsz,
                 .output_path = output,
                 .stream = arguments.Flag("stream"),
                 .verbose = arguments.Flag("verbose")});
  const absl::Status status = Process(model, options, job, arguments.Integer("batch"), report);
  // Removes only an empty folder, and not one that other shards may be about to use.
  if (!status.ok() && in_run_folder && !arguments.Flag("exist_ok")) rmdir(output.c_str());
  return status;
}

}  // namespace libreyolo::cli
