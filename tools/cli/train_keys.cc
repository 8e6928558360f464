#include "tools/cli/train_keys.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/io/yaml_file.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/options/errors.h"
#include "libreyolo/options/prediction_keys.h"
#include "libreyolo/train/keys.h"
#include "tools/cli/command.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

constexpr int64_t kMaxConfigBytes = 1 << 20;

template <class Number>
absl::StatusOr<std::vector<Number>> NumbersOf(const Arguments& arguments, std::string_view key,
                                              std::string_view hint) {
  std::vector<Number> numbers;
  for (const std::string& item : arguments.List(key)) {
    double value = 0;
    if (!absl::SimpleAtod(item, &value) || !(std::abs(value) < 1e9) ||
        static_cast<Number>(value) != value)
      return Fail(kConfigTypeError, absl::StrCat(key, " has '", item, "'."),
                  absl::StrCat("Give ", hint, "."));
    numbers.push_back(static_cast<Number>(value));
  }
  return numbers;
}

// To Python LibreYOLO `scale` is a classifier's crop, and other trainers mean a detector's zoom by
// it.
absl::Status ApplyScales(const Arguments& arguments, TaskId task, TrainSettings& settings) {
  for (const std::string_view key : {"mosaic_scale", "scale"}) {
    if (!arguments.Has(key)) continue;
    LY_ASSIGN_OR_RETURN(const std::vector<double> ends,
                        NumbersOf<double>(arguments, key, "a number or a range, such as 0.5,1"));
    if (ends.empty() || ends.size() > 2)
      return Fail(kConfigTypeError, absl::StrCat(key, " has ", ends.size(), " numbers."),
                  "Give one or two.");
    const bool area = key == "scale" && task == TaskId::kClassify;
    (area ? settings.scale : settings.mosaic_scale) = ends.size() == 2
                                                          ? std::array{ends[0], ends[1]}
                                                      : area ? std::array{ends[0], 1.0}
                                                             : std::array{1 - ends[0], 1 + ends[0]};
  }
  return absl::OkStatus();
}

// The keys of a YAML file, as they would be typed.
absl::StatusOr<std::vector<std::string>> WordsOfYaml(const std::string& bytes) {
  LY_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  LY_ASSIGN_OR_RETURN(const YAML::Node top, ParseYaml(text));
  if (!top.IsMap()) return Invalid("it needs lines such as 'epochs: 10'.");
  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const auto& entry : top) {
    const std::string& key = entry.first.Scalar();
    if (!seen.insert(key).second) return Invalid("the key '", key, "' is there twice. Remove one.");
    if (entry.second.IsNull()) continue;
    std::vector<std::string> items;
    for (const YAML::Node& item : entry.second.IsSequence()
                                      ? entry.second.as<std::vector<YAML::Node>>()
                                      : std::vector<YAML::Node>{entry.second}) {
      if (!item.IsScalar()) return Invalid("'", key, "' must be a value or a list of values.");
      items.push_back(item.Scalar());
    }
    if (!items.empty()) words.push_back(absl::StrCat(key, "=", absl::StrJoin(items, ",")));
  }
  return words;
}

}  // namespace

Options TrainKeys() {
  Options keys = {
      {"model", Type::kText, "yolox-s", "A checkpoint's path, or a model's name."},
      {"pretrained", Type::kFlag, "true",
       "Start from the model's weights; otherwise from random ones."},
      {.key = "resume",
       .type = Type::kFlag,
       .help = "Resume the run whose last.pt is given as model, or as resume=PATH.",
       .path_key = "model"},
      {"task", Type::kText, "", "Task to train: the model's by default, or another of its family."},
      {"cfg", Type::kText, "", "A YAML file of further keys, such as a run's train_config.yaml."},
      {"dry_run", Type::kFlag, "", "Check the labels, show the settings and stop."},
      {"imgsz", Type::kText, "", "Input size, 640 or 480x640 (HxW); the model's by default."},
      {"freeze", Type::kText, "", "Freeze the first N blocks, or modules: backbone,'*.bn'."},
      {"val", Type::kFlag, "true", "Validate, and keep best.pt."},
      {"classes", Type::kText, "", "Train only on these class ids: 0,2. The rest is background."},
      {"scale", Type::kText, "",
       "A classifier's least crop area, or else zoom by 1-N to 1+N; or MIN,MAX."},
      {"mosaic_scale", Type::kText, "", "The range of a mosaic's or a zoom's size: 0.5,1.5."},
      {"fliplr", Type::kNumber, "", "The same as flip_prob.", 0, 1},
      {"mosaic", Type::kNumber, "", "The same as mosaic_prob.", 0, 1},
      {"mixup", Type::kNumber, "", "The same as mixup_prob.", 0, 1}};
  for (const train::Key& key : train::Keys()) {
    keys.push_back({key.name, kTypeOfMember[key.member.index()], "", key.help, key.min, key.max});
  }
  return Joined({keys, RunFolderKeys("runs/train", "")});
}

absl::StatusOr<Arguments> WithConfigFile(Arguments arguments) {
  if (!arguments.Has("cfg")) return arguments;
  const std::string path = arguments.Text("cfg");
  LY_ASSIGN_OR_RETURN(const std::string bytes,
                      WithCode(kConfigRangeError, ReadFile(path, kMaxConfigBytes)));
  LY_ASSIGN_OR_RETURN(const std::vector<std::string> words,
                      WithCode(kConfigTypeError, About(path, WordsOfYaml(bytes))));
  LY_ASSIGN_OR_RETURN(const Arguments from_file, About(path, Arguments::Parse(words, TrainKeys())));
  arguments.FillFrom(from_file);
  return arguments;
}

absl::Status ApplyTrainKeys(const Arguments& arguments, Training& training) {
  TrainSettings& settings = training.settings;
  for (const train::Key& key : train::Keys()) {
    if (!arguments.Has(key.name)) continue;
    std::visit(
        [&]<class T>(T TrainSettings::* member) {
          if constexpr (std::is_same_v<T, std::string>) {
            settings.*member = arguments.Text(key.name);
          } else {
            settings.*member = static_cast<T>(arguments.Number(key.name));
          }
        },
        key.member);
  }
  absl::AsciiStrToLower(&settings.optimizer);
  if (arguments.Has("warmup_epochs") || arguments.Has("no_aug_epochs"))
    settings.fit_schedule = false;
  LY_RETURN_IF_ERROR(ApplyScales(arguments, TaskIdOf(training.task()), settings));
  if (arguments.Has("classes")) {
    LY_ASSIGN_OR_RETURN(settings.classes,
                        NumbersOf<int>(arguments, "classes", "class ids, such as 0,2"));
  }
  if (arguments.Has("fliplr")) settings.flip_prob = arguments.Number("fliplr");
  if (arguments.Has("mosaic")) settings.mosaic_prob = arguments.Number("mosaic");
  if (arguments.Has("mixup")) settings.mixup_prob = arguments.Number("mixup");
  if (arguments.Has("freeze")) settings.freeze = arguments.List("freeze");
  if (!arguments.Flag("val")) settings.eval_interval = 0;
  if (arguments.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(settings.imgsz, ReadSize(arguments.Text("imgsz")));
  }
  if (settings.data.empty())
    return Fail(kConfigRequiredKey, "The key 'data' is required.", "Add data=data.yaml.");
  return absl::OkStatus();
}

}  // namespace libreyolo::cli
