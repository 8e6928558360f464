#include "libreyolo/options/prediction_keys.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/options/errors.h"
#include "libreyolo/options/predict_keys.h"

namespace libreyolo {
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

Options PredictionKeys(const PredictOptions& defaults) {
  Options keys = {{"imgsz", Option::Type::kText, "",
                   "Input size, 640 or 480x640 (HxW); the checkpoint's by default."},
                  {"classes", Option::Type::kText, "",
                   "Keep only these ids or names, as in [0,2] or person,car; or the texts that an "
                   "open-vocabulary model looks for."}};
  for (const PredictKey& key : PredictKeys()) {
    const auto text_of = [&](auto member) { return absl::StrCat(defaults.*member); };
    const Option::Type type = kTypeOfMember[key.member.index()];
    keys.push_back({key.name, type,
                    type == Option::Type::kFlag ? "" : std::visit(text_of, key.member), key.help,
                    key.zero_is_automatic ? 0 : key.min, key.max});
  }
  return keys;
}

absl::StatusOr<std::vector<int>> ReadClassIds(const Arguments& arguments, std::string_view key,
                                              const Model& model) {
  std::vector<int> all;
  for (const std::string& item : arguments.List(key)) {
    LY_ASSIGN_OR_RETURN(const std::vector<int> ids, IdsOf(item, model.info().names));
    all.insert(all.end(), ids.begin(), ids.end());
  }
  if (all.empty())
    return Fail(kConfigRangeError, absl::StrCat(key, " lists no class."),
                "Name one, or leave the key out.");
  return all;
}

absl::StatusOr<PredictOptions> ReadPredictOptions(const Arguments& arguments, const Model& model) {
  PredictOptions options;
  for (const PredictKey& key : PredictKeys()) {
    std::visit([&](auto member) { arguments.Read(key.name, options.*member); }, key.member);
  }
  LY_RETURN_IF_ERROR(WithCode(kConfigRangeError, model.InputSize(options).status()));
  if (arguments.Has("classes") && !model.info().takes_classes) {
    LY_ASSIGN_OR_RETURN(options.classes, ReadClassIds(arguments, "classes", model));
  }
  if (arguments.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(options.imgsz, ReadSize(arguments.Text("imgsz")));
  }
  LY_ASSIGN_OR_RETURN(options.imgsz, WithCode(kInvalidImgsz, model.InputSize(options)));
  return options;
}

absl::StatusOr<Model> WithPromptedClasses(const Arguments& arguments, const Model& model) {
  if (!model.info().takes_classes || !arguments.Has("classes")) return model;
  absl::StatusOr<Model> prompted = model.WithClasses(arguments.List("classes"));
  const ErrorCode code =
      absl::IsUnavailable(prompted.status()) ? kDownloadFailed : kConfigRangeError;
  return WithCode(code, std::move(prompted));
}

Options TilingKeys() {
  return {{"tiling", Option::Type::kFlag, "",
           "Predict on overlapping tiles of imgsz, to find small objects."},
          {"overlap_ratio", Option::Type::kNumber, "0.2",
           "Fraction by which neighbouring tiles overlap.", 0, 0.9}};
}

absl::StatusOr<std::optional<double>> ReadTileOverlap(const Arguments& arguments,
                                                      const Model& model, PredictOptions& options) {
  if (!arguments.Flag("tiling")) return std::optional<double>();
  if (TaskIdOf(model.info().task) != TaskId::kDetect) {
    return Fail(
        kConfigUnsupported,
        absl::StrCat("Tiling is for detectors, but this model's task is ", model.info().task, "."),
        "Leave tiling out.");
  }
  if (arguments.Has("imgsz") && options.imgsz->height != options.imgsz->width)
    return Fail(kInvalidImgsz, "Tiles are square, but imgsz is not.", "Give imgsz as one number.");
  const int side = std::max(options.imgsz->height, options.imgsz->width);
  options.imgsz = {side, side};
  return std::optional(arguments.Number("overlap_ratio"));
}

}  // namespace libreyolo
