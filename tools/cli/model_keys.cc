#include "tools/cli/model_keys.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/backends/devices.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/options/predict_keys.h"
#include "tools/cli/errors.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {
namespace {

// As in Python, a number is an id, even where classes have numbers for names.
absl::StatusOr<std::vector<int>> IdsOf(const std::string& item,
                                       const std::vector<std::string>& names) {
  const int count = static_cast<int>(names.size());
  std::vector<int> exact, in_any_case;
  for (int id = 0; id < count; ++id) {
    if (names[id] == item) exact.push_back(id);
    if (absl::EqualsIgnoreCase(names[id], item)) in_any_case.push_back(id);
  }
  int id = 0;
  const bool is_number = absl::SimpleAtoi(item, &id);
  if (is_number && id >= 0 && id < count) {
    if (!exact.empty() && exact[0] != id) {
      Warn(absl::StrCat("classes takes ", id, " as an id. The class named '", item, "' has id ",
                        exact[0], "."));
    }
    return std::vector{id};
  }
  if (!in_any_case.empty()) return exact.empty() ? in_any_case : exact;
  const std::string hint =
      absl::StrCat("Its ids are 0 to ", count - 1, "; `libreyolo info` lists the names.");
  return Fail(kConfigRangeError, absl::StrCat("The model has no class '", item, "'."),
              is_number ? hint : DidYouMean(item, names, hint));
}

}  // namespace

absl::StatusOr<ImageSize> ReadSize(std::string_view text) {
  const std::vector<std::string_view> sides =
      absl::StrSplit(text, absl::ByAnyChar("xX,[]()"), absl::SkipWhitespace());
  ImageSize size;
  const bool half_a_pair = sides.size() == 1 && text.find_first_of("xX,") != text.npos;
  if (sides.empty() || sides.size() > 2 || half_a_pair ||
      !absl::SimpleAtoi(sides.front(), &size.height) ||
      !absl::SimpleAtoi(sides.back(), &size.width)) {
    return Fail(kInvalidImgsz, absl::StrCat("imgsz is '", text, "', which is not a size."),
                "Write 640 for a square, or 480x640 for height and width.");
  }
  return size;
}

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
          {"backend", Type::kText, "cpu", "Back end: cpu (the built-in engine) or torch."},
          {"half", Type::kFlag, "",
           "Use 16-bit arithmetic: bf16 on a CPU where it helps, fp16 on a GPU or in an export."},
          {"bf16", Type::kFlag, "", "Use bfloat16 arithmetic on a GPU."}};
}

absl::StatusOr<Model> LoadModel(const Arguments& arguments, bool obey_half) {
  LY_RETURN_IF_ERROR(CheckDevice(arguments));
  const std::string& backend = arguments.Text("backend");
  if (backend != "cpu" && backend != "torch") {
    return Fail(kConfigRangeError, absl::StrCat("There is no back end '", backend, "'."),
                "Use cpu or torch.");
  }
  if (backend == "torch" || absl::EndsWithIgnoreCase(arguments.Text("model"), ".torchscript"))
    LY_RETURN_IF_ERROR(RequireTorch());
  return LoadNamedModel(arguments,
                        {.threads = arguments.Integer("threads"),
                         .backend = backend,
                         .half = obey_half && (arguments.Flag("half") || arguments.Flag("bf16")),
                         .device = arguments.Text("device"),
                         .bf16 = arguments.Flag("bf16"),
                         .task = arguments.Text("task")});
}

absl::StatusOr<Model> LoadNamedModel(const Arguments& arguments, const LoadOptions& options) {
  absl::StatusOr<Model> model = Model::Load(arguments.Text("model"), options);
  if (absl::IsUnavailable(model.status())) {
    return Fail(kDownloadFailed, model.status().message(),
                arguments.Has("model") ? ""
                                       : "Try another publisher's model: libreyolo predict "
                                         "model=hf://facebook/detr-resnet-50 save=true");
  }
  const ErrorCode code = absl::IsNotFound(model.status()) ? kModelNotFound : kModelLoadFailed;
  return WithCode(code, std::move(model));
}

absl::StatusOr<Model> LoadPromptedModel(const Arguments& arguments, bool obey_half) {
  LY_ASSIGN_OR_RETURN(Model model, LoadModel(arguments, obey_half));
  if (!model.info().takes_classes || !arguments.Has("classes")) return model;
  absl::StatusOr<Model> prompted_model = model.WithClasses(arguments.List("classes"));
  const ErrorCode code =
      absl::IsUnavailable(prompted_model.status()) ? kDownloadFailed : kConfigRangeError;
  return WithCode(code, std::move(prompted_model));
}

Options PredictionKeys(const PredictOptions& defaults) {
  Options keys = {
      {"imgsz", Type::kText, "", "Input size, 640 or 480x640 (HxW); the checkpoint's by default."},
      {"classes", Type::kText, "",
       "Keep only these ids or names, as in [0,2] or person,car; or the texts that an "
       "open-vocabulary model looks for."}};
  for (const PredictKey& key : PredictKeys()) {
    const auto text_of = [&](auto member) { return absl::StrCat(defaults.*member); };
    const Type type = kTypeOfMember[key.member.index()];
    keys.push_back({key.name, type, type == Type::kFlag ? "" : std::visit(text_of, key.member),
                    key.help, key.zero_is_automatic ? 0 : key.min, key.max});
  }
  return keys;
}

absl::StatusOr<PredictOptions> ReadPredictOptions(const Arguments& arguments, const Model& model) {
  PredictOptions options;
  for (const PredictKey& key : PredictKeys()) {
    std::visit([&](auto member) { arguments.Read(key.name, options.*member); }, key.member);
  }
  LY_RETURN_IF_ERROR(WithCode(kConfigRangeError, model.InputSize(options).status()));
  const bool filters = arguments.Has("classes") && !model.info().takes_classes;
  for (const std::string& item : filters ? arguments.List("classes") : std::vector<std::string>()) {
    LY_ASSIGN_OR_RETURN(const std::vector<int> ids, IdsOf(item, model.info().names));
    options.classes.insert(options.classes.end(), ids.begin(), ids.end());
  }
  if (filters && options.classes.empty()) {
    return Fail(kConfigRangeError, "classes lists no class.", "Leave it out to keep all of them.");
  }
  if (arguments.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(options.imgsz, ReadSize(arguments.Text("imgsz")));
  }
  LY_ASSIGN_OR_RETURN(options.imgsz, WithCode(kInvalidImgsz, model.InputSize(options)));
  return options;
}

}  // namespace libreyolo::cli
