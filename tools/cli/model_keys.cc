#include "tools/cli/model_keys.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/backends/devices.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/options/errors.h"
#include "tools/cli/command.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {

namespace {

absl::StatusOr<std::vector<std::string>> ReadClassNames(const Arguments& arguments) {
  const std::string& path = arguments.Text("class_names");
  if (!absl::EndsWithIgnoreCase(path, ".txt") && !absl::EndsWithIgnoreCase(path, ".names"))
    return arguments.List("class_names");
  LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, 16 << 20));
  LY_ASSIGN_OR_RETURN(const std::string text, About(path, DecodeText(bytes)));
  std::vector<std::string> names;
  for (const std::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    if (names.emplace_back(absl::StripAsciiWhitespace(line)).empty())
      return Invalid(path, ": line ", names.size(),
                     " is empty. Give each class a name, since lines count as ids.");
  }
  return names;
}

}  // namespace

bool WantsGpu(const Arguments& arguments) {
  return ParseDevice(arguments.Text("device")).value_or(Device()).is_gpu();
}

absl::Status CheckDevice(const Arguments& arguments) {
  if (WantsGpu(arguments)) LY_RETURN_IF_ERROR(RequireTorch());
  return WithCode(kDeviceNotAvailable, FindDevice(arguments.Text("device")).status());
}

Options ModelKeys(std::string_view default_model) {
  return {{.key = "model",
           .default_value = std::string(default_model),
           .help = "A checkpoint's path, or a model's name.",
           .required = default_model.empty()},
          {"threads", Type::kInteger, "0", "Threads for the model; 0 for every core.", 0, 1024},
          {"device", Type::kText, "auto", "Device to run on: auto, cpu, cuda or cuda:N."},
          {"task", Type::kText, "",
           "Override the file's task if its weights serve several, as with task=embed."},
          {"backend", Type::kText, "cpu",
           "Back end: cpu (the built-in engine), torch, or for an ONNX file onnxruntime."},
          {"half", Type::kFlag, "",
           "Use 16-bit arithmetic: bf16 on a CPU where it helps, fp16 on a GPU or in an export."},
          {"bf16", Type::kFlag, "", "Use bfloat16 arithmetic on a GPU."},
          {"layout", Type::kText, "",
           "The outputs of another trainer's ONNX file: rows, columns, yolox, boxes, detr, "
           "detr_softmax or classifier."},
          {"class_names", Type::kText, "",
           "That file's classes: a list, or a .txt file with one on each line."},
          {"fit", Type::kText, "",
           "How images meet that file's input: letterbox, top_left, stretch or crop."},
          {"channels", Type::kText, "", "The order of that file's channels: rgb or bgr."},
          {"normalize", Type::kText, "",
           "The range of that file's input: none, unit, imagenet or around_zero."},
          {"pad", Type::kInteger, "",
           "The grey level around an image for that file; 114 by default.", 0, 255}};
}

absl::StatusOr<LoadOptions> ReadLoadOptions(const Arguments& arguments, bool obey_half) {
  LY_RETURN_IF_ERROR(CheckDevice(arguments));
  const std::string& backend = arguments.Text("backend");
  if (backend != "cpu" && backend != "torch" && backend != "onnxruntime") {
    return Fail(kConfigRangeError, absl::StrCat("There is no back end '", backend, "'."),
                "Use cpu, torch or onnxruntime.");
  }
  const auto is_torchscript = [](const std::string& name) {
    return absl::EndsWithIgnoreCase(name, ".torchscript");
  };
  if (backend == "torch" || std::ranges::any_of(arguments.List("model"), is_torchscript))
    LY_RETURN_IF_ERROR(RequireTorch());
  ForeignOptions foreign = {arguments.Text("layout"), arguments.Text("fit"),
                            arguments.Text("channels"), arguments.Text("normalize")};
  if (arguments.Has("pad")) foreign.pad = arguments.Integer("pad");
  LY_ASSIGN_OR_RETURN(foreign.names, WithCode(kDataInvalid, ReadClassNames(arguments)));
  return LoadOptions{.threads = arguments.Integer("threads"),
                     .backend = backend,
                     .half = obey_half && (arguments.Flag("half") || arguments.Flag("bf16")),
                     .device = arguments.Text("device"),
                     .bf16 = arguments.Flag("bf16"),
                     .task = arguments.Text("task"),
                     .foreign = std::move(foreign)};
}

absl::StatusOr<Model> LoadModel(const Arguments& arguments, bool obey_half) {
  LY_ASSIGN_OR_RETURN(const LoadOptions options, ReadLoadOptions(arguments, obey_half));
  return LoadNamedModel(arguments, options);
}

ErrorCode CodeOfLoadError(const absl::Status& status) {
  if (absl::IsUnavailable(status)) return kDownloadFailed;
  return absl::IsNotFound(status) ? kModelNotFound : kModelLoadFailed;
}

absl::StatusOr<Model> LoadNamedModel(const Arguments& arguments, const LoadOptions& options) {
  absl::StatusOr<Model> model = Model::Load(arguments.Text("model"), options);
  if (absl::IsUnavailable(model.status())) {
    return Fail(kDownloadFailed, model.status().message(),
                arguments.Has("model") ? ""
                                       : "Try another publisher's model: libreyolo predict "
                                         "model=hf://facebook/detr-resnet-50 save=true");
  }
  const ErrorCode code = CodeOfLoadError(model.status());
  return WithCode(code, std::move(model));
}

absl::StatusOr<Network> LoadNetwork(const Arguments& arguments) {
  LY_ASSIGN_OR_RETURN(const LoadOptions options, ReadLoadOptions(arguments));
  absl::StatusOr<Network> network = Network::Load(arguments.Text("model"), options);
  const ErrorCode code = CodeOfLoadError(network.status());
  return WithCode(code, std::move(network));
}

absl::StatusOr<Model> LoadPromptedModel(const Arguments& arguments, bool obey_half) {
  LY_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments, obey_half));
  return WithPromptedClasses(arguments, model);
}

}  // namespace libreyolo::cli
