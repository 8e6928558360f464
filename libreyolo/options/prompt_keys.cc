#include "libreyolo/options/prompt_keys.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/status.h"
#include "libreyolo/behind.h"
#include "libreyolo/options/errors.h"

namespace libreyolo {

namespace {

// Nothing if a word is no number.
std::optional<std::vector<float>> NumbersIn(std::string_view text) {
  std::vector<float> numbers;
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar("[](),; "), absl::SkipEmpty())) {
    if (!absl::SimpleAtof(word, &numbers.emplace_back())) return std::nullopt;
  }
  return numbers;
}

// As in Python, each item of a nested list is an object.
std::vector<std::string> ObjectsIn(std::string text) {
  int depth = 0;
  for (char& c : text) {
    depth += (c == '[') - (c == ']');
    if (c == ']' && depth == 1) c = ';';
  }
  std::vector<std::string> objects = absl::StrSplit(text, ';');
  std::erase_if(objects,
                [](const std::string& one) { return one.find_first_not_of("[](), ") == one.npos; });
  return objects;
}

absl::Status ReadPoints(const Arguments& arguments, std::vector<Prompt>& prompts) {
  const std::string& text = arguments.Text("points");
  const std::optional<std::vector<float>> labels = NumbersIn(arguments.Text("labels"));
  const absl::Status unlike =
      Fail(kConfigTypeError, absl::StrCat("labels is '", arguments.Text("labels"), "'."),
           "Write 1 or 0 for each point: 1 if it is on the object.");
  if (!labels ||
      !std::ranges::all_of(*labels, [](float label) { return label == 0 || label == 1; }))
    return unlike;
  size_t count = 0;
  for (const std::string& object : ObjectsIn(text)) {
    const std::optional<std::vector<float>> numbers = NumbersIn(object);
    if (!numbers || numbers->size() % 2 != 0)
      return Fail(kConfigTypeError, absl::StrCat("points is '", text, "'."),
                  "Write x,y in pixels for each, with ; between objects.");
    Prompt& prompt = prompts.emplace_back();
    for (size_t i = 0; i < numbers->size(); i += 2, ++count)
      (count < labels->size() && (*labels)[count] == 0 ? prompt.outside : prompt.inside)
          .push_back({(*numbers)[i], (*numbers)[i + 1]});
  }
  return labels->empty() || labels->size() == count ? absl::OkStatus() : unlike;
}

absl::StatusOr<std::vector<Box>> ReadBoxes(const Arguments& arguments) {
  const std::optional<std::vector<float>> numbers = NumbersIn(arguments.Text("boxes"));
  if (!numbers || numbers->size() % 4 != 0)
    return Fail(kConfigTypeError, absl::StrCat("boxes is '", arguments.Text("boxes"), "'."),
                "Write x1,y1,x2,y2 in pixels for each.");
  std::vector<Box> boxes;
  for (auto at = numbers->begin(); at != numbers->end(); at += 4)
    boxes.push_back({at[0], at[1], at[2], at[3]});
  return boxes;
}

absl::Status ReadRegions(const Arguments& arguments, const Model& model, PredictOptions& options) {
  if (arguments.Has("points"))
    return Fail(kConfigConflict, absl::StrCat(model.info().family, " takes no points."),
                "Use mobilesam.");
  if (!arguments.Has("boxes")) return absl::OkStatus();
  if (!LooksAtRegions(model)) {
    return Fail(
        kConfigConflict,
        "boxes is for mobilesam, and for models of one person or face, such as hrnet and l2cs.",
        "Leave it out.");
  }
  LY_ASSIGN_OR_RETURN(const std::vector<Box> boxes, ReadBoxes(arguments));
  options.regions.emplace();
  for (const Box& box : boxes) options.regions->push_back({box, 1});
  return absl::OkStatus();
}

}  // namespace

Options PromptKeys() {
  return {{"boxes", Option::Type::kText, "",
           "x1,y1,x2,y2 of each object for mobilesam, or each person or face for hrnet and l2cs."},
          {"points", Option::Type::kText, "",
           "For mobilesam: x,y of each point, with ; between objects."},
          {"labels", Option::Type::kText, "",
           "For each point, 1 if it is on the object and 0 if not."}};
}

absl::Status ReadPrompts(const Arguments& arguments, const Model& model, PredictOptions& options) {
  if (!model.info().takes_prompts) return ReadRegions(arguments, model, options);
  std::vector<Prompt>& prompts = options.prompts;
  LY_RETURN_IF_ERROR(ReadPoints(arguments, prompts));
  LY_ASSIGN_OR_RETURN(const std::vector<Box> boxes, ReadBoxes(arguments));
  if (prompts.empty()) prompts.resize(boxes.size());
  if (!boxes.empty() && boxes.size() != prompts.size())
    return Fail(
        kConfigConflict,
        absl::StrCat("points has ", prompts.size(), " object(s), and boxes ", boxes.size(), "."),
        "Give one box for each.");
  if (prompts.empty() && (arguments.Has("points") || arguments.Has("boxes")))
    return Fail(kConfigRangeError, "The prompt is empty.",
                "Give a point or a box, or leave the key out to outline everything.");
  for (size_t i = 0; i < boxes.size(); ++i) prompts[i].box = boxes[i];
  if (!arguments.Has("conf")) options.conf = prompts.empty() ? model.info().conf : 0;
  return absl::OkStatus();
}

}  // namespace libreyolo
