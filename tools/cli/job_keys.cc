#include "tools/cli/job_keys.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/options/prediction_keys.h"
#include "libreyolo/options/prompt_keys.h"
#include "tools/cli/report.h"

namespace libreyolo::cli {
namespace {

namespace fs = std::filesystem;

bool IsUrlOrPath(const std::string& text) {
  return !Url(text).scheme.empty() || access(text.c_str(), F_OK) == 0;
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
  job.outputs.table_suffix = absl::StrCat("-", shard, "of", count);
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

}  // namespace

// A comma separates items only where the whole is no {a,b} pattern or existing path. Within a URL,
// it does so only before another URL or an existing path.
std::vector<std::string> SourceItems(const Arguments& arguments) {
  const std::string& text = arguments.Text("source");
  const bool starts_as_url = !Url(text).scheme.empty();
  if (access(text.c_str(), F_OK) == 0 ||
      (!starts_as_url && text.find('{') != text.npos && !text.ends_with(']')))
    return {text};
  std::vector<std::string> items;
  for (const std::string& piece : starts_as_url
                                      ? std::vector<std::string>(absl::StrSplit(text, ','))
                                      : arguments.List("source")) {
    const std::string item(absl::StripLeadingAsciiWhitespace(piece));
    const bool after_url = !items.empty() && !Url(items.back()).scheme.empty();
    if (after_url && !IsUrlOrPath(item) && (starts_as_url || item.find('@') != item.npos)) {
      absl::StrAppend(&items.back(), ",", piece);
    } else {
      items.push_back(item);
    }
  }
  return items;
}

std::string SourceAsShown(const Arguments& arguments) {
  std::string text = arguments.Text("source");
  for (const std::string& item : SourceItems(arguments))
    absl::StrReplaceAll({{item, DisplayName(item)}}, &text);
  return text;
}

Options JobKeys() {
  const Options own = {
      {"batch", Type::kInteger, "0", "Images predicted together; 0 for one on each thread.", 0,
       4096},
      {"shard", Type::kText, "", "i/n: do only every nth source, to split a job."},
      {"detector", Type::kText, "", "Model that finds the people for hrnet or the faces for l2cs."},
      {"face_detector", Type::kText, "", "The same as detector."},
      {"vid_stride", Type::kInteger, "1", "Use every nth frame.", 1},
      {"stream", Type::kFlag, "", "With --json, print a line for each image or frame."},
      {"stream_buffer", Type::kFlag, "", "Keep every frame of a live source, not only the newest."},
      {"reconnect", Type::kNumber, "30",
       "Seconds to wait for a live source that dropped. By default, it is also waited for while "
       "others run."},
      {"at_once", Type::kFlag, "", "Read video files side by side, as live sources always are."},
      {"min_area", Type::kNumber, "0",
       "Drop boxes below this area: pixels, or up to 1 a fraction of the image."},
      {"max_area", Type::kNumber, "", "Drop boxes above this area, likewise."},
      {"save", Type::kFlag, "", "Save pictures of the results, and dense maps as .npy files."},
      {"save_txt", Type::kFlag, "", "Save YOLO labels."},
      {"save_conf", Type::kFlag, "", "Save YOLO labels with confidences."},
      {"save_polygons", Type::kFlag, "", "Save masks as polygons, in labels and with save_json."},
      {"overwrite_labels", Type::kFlag, "", "Let saved labels replace those of a dataset."},
      {"save_crop", Type::kFlag, "", "Save each detection as an image."},
      {"save_csv", Type::kFlag, "", "Save a table of the results."},
      {"save_json", Type::kFlag, "", "Save the results as a COCO dataset."},
      {"save_dataset", Type::kFlag, "", "Save a model-labelled dataset for train and val."},
      {"line_width", Type::kInteger, "0", "Pixels of a box's outline; 0 grows with the image.", 0,
       50},
      {"show_labels", Type::kFlag, "true", "Draw a label by each box."},
      {"show_conf", Type::kFlag, "true", "Put the confidence into each label."},
      {"blur", Type::kText, "",
       "Classes to make unrecognisable in pictures and crops, as in person,car."},
      {"segment_seconds", Type::kNumber, "300", "Length of each saved video file of a live source.",
       1},
      {"max_video_mb", Type::kNumber, "10000",
       "Disk for the saved video of live sources; beyond it the oldest is deleted.", 1},
      {"output_path", Type::kText, "", "Save to this folder or file, not to a run's folder."},
      {"output_file_format", Type::kText, "jpg", "jpg, png or webp."},
      {"verbose", Type::kFlag, "", "End with the mean time of each stage."},
      {.key = "show", .type = Type::kFlag, .listed = false},  // It is refused, with advice.
  };
  return Joined({own, TilingKeys(), PromptKeys()});
}

absl::StatusOr<Sources> ReadSources(const std::vector<std::string>& items,
                                    const Arguments& arguments, Order order) {
  // With exist_ok the folder may be the user's own, whose images are sources like any other.
  const fs::path run_folder = arguments.Flag("exist_ok")
                                  ? fs::path()
                                  : fs::path(arguments.Text("project")) / arguments.Text("name");
  absl::StatusOr<Sources> sources = FindSources(items, order, run_folder);
  const ErrorCode code = absl::IsUnimplemented(sources.status())
                             ? kConfigUnsupported
                             : CodeOfSourceError(sources.status());
  return WithCode(code, std::move(sources));
}

absl::Status ReadJobKeys(const Arguments& arguments, Job& job) {
  if (arguments.Flag("show")) {
    return Fail(kConfigUnsupported, "show needs a window, which this program cannot open.",
                "Use save=true.");
  }
  job.frames.vid_stride = arguments.Integer("vid_stride");
  job.frames.stream_buffer = arguments.Flag("stream_buffer");
  job.frames.reconnect_seconds = arguments.Number("reconnect");
  job.frames.reconnects_while_others_run = !arguments.Has("reconnect");
  job.frames.videos_at_once |= arguments.Flag("at_once");
  OutputOptions& outputs = job.outputs;
  outputs.style = {arguments.Integer("line_width"), arguments.Flag("show_labels"),
                   arguments.Flag("show_conf")};
  outputs.recording = {arguments.Number("segment_seconds"),
                       static_cast<int64_t>(1e6 * arguments.Number("max_video_mb"))};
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

}  // namespace libreyolo::cli
