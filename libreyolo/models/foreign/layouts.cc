#include "libreyolo/models/foreign/layouts.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/foreign/decode.h"
#include "libreyolo/tasks/classify/classify.h"

namespace libreyolo::models::foreign {
namespace {

// How the best-known models of each layout were trained.
struct Usual {
  std::string_view name;
  Layout layout;
  std::string_view fit, channels, normalize;
};

constexpr Usual kLayouts[] = {
    {"rows", Layout::kRows, "letterbox", "rgb", "unit"},
    {"columns", Layout::kColumns, "letterbox", "rgb", "unit"},
    {"yolox", Layout::kYolox, "top_left", "bgr", "none"},
    {"boxes", Layout::kBoxes, "stretch", "rgb", "unit"},
    {"detr", Layout::kDetr, "stretch", "rgb", "imagenet"},
    {"detr_softmax", Layout::kDetrSoftmax, "stretch", "rgb", "imagenet"},
    {"classifier", Layout::kClassifier, "crop", "rgb", "imagenet"},
};

constexpr int64_t kMostClasses = 100'000;

// The index of the only output that `fits`, or -1.
template <class Fits>
int Only(std::span<const Output> outputs, Fits fits) {
  return std::ranges::count_if(outputs, fits) == 1
             ? static_cast<int>(std::ranges::find_if(outputs, fits) - outputs.begin())
             : -1;
}

int OnlyOfRank(std::span<const Output> outputs, size_t rank) {
  return Only(outputs, [&](const Output& output) { return output.shape.size() == rank; });
}

int OnlyNamed(std::span<const Output> outputs, std::initializer_list<std::string_view> words) {
  return Only(outputs, [&](const Output& output) {
    return std::ranges::any_of(
        words, [&](auto word) { return absl::StrContainsIgnoreCase(output.name, word); });
  });
}

// Shares out the `width` numbers that follow an object's box among its classes and its extras. A
// layout of final boxes has none for classes.
bool ShareOut(int64_t width, std::span<const Output> outputs, const Stated& stated,
              Reading& reading) {
  const bool scored = reading.layout != Layout::kBoxes;
  if (reading.task == TaskId::kSegment && reading.masks < 0) return false;
  const int64_t extras = reading.task == TaskId::kSegment ? outputs[reading.masks].shape[1]
                         : reading.task == TaskId::kObb   ? 1
                         : reading.task == TaskId::kPose
                             ? width - (scored ? std::max(stated.classes, 1) : 0)
                             : 0;
  if (width > kMostClasses || extras < 0 || width - extras < scored || (!scored && width != extras))
    return false;
  reading.extras = static_cast<int>(extras);
  reading.classes = scored ? static_cast<int>(width - extras) : stated.classes;
  return reading.task != TaskId::kPose || (extras > 0 && extras % stated.keypoint_values == 0);
}

bool FitsAnchors(std::span<const Output> outputs, ImageSize input, const Stated& stated,
                 Reading& reading) {
  if (reading.main < 0) return false;
  const Shape& shape = outputs[reading.main].shape;
  const bool by_column = reading.layout == Layout::kColumns;
  const int64_t anchors = shape[by_column ? 2 : 1], width = shape[by_column ? 1 : 2];
  if (reading.layout == Layout::kYolox && YoloxGrids(input, anchors) == 0) return false;
  return (anchors > width || !stated.layout.empty()) &&
         ShareOut(width - (by_column ? 4 : 5), outputs, stated, reading);
}

bool FitsBoxes(std::span<const Output> outputs, const Stated& stated, Reading& reading) {
  reading.labels = OnlyNamed(outputs, {"label", "class"});
  reading.scores = OnlyNamed(outputs, {"score"});
  reading.boxes = OnlyNamed(outputs, {"box", "det"});
  if (reading.labels >= 0 && reading.boxes >= 0 && reading.labels != reading.boxes) {
    const Shape& boxes = outputs[reading.boxes].shape;
    if (boxes.size() < 2 || boxes.size() > 3) return false;
    const auto has_one_each = [&](int output) {
      return outputs[output].shape == Shape(boxes.begin(), boxes.end() - 1);
    };
    reading.main = -1;
    reading.classes = stated.classes;
    return reading.task == TaskId::kDetect && has_one_each(reading.labels) &&
           (reading.scores >= 0 ? boxes.back() == 4 && has_one_each(reading.scores)
                                : boxes.back() == 5);
  }
  reading.labels = reading.scores = reading.boxes = -1;
  if (outputs.size() == 1 && outputs[0].shape.size() == 2 && !stated.layout.empty())
    reading.main = 0;
  return reading.main >= 0 &&
         ShareOut(outputs[reading.main].shape.back() - 6, outputs, stated, reading);
}

bool FitsQueries(std::span<const Output> outputs, Reading& reading) {
  const auto has_rows = [](const Output& output, bool of_boxes) {
    return output.shape.size() == 3 && (output.shape[2] == 4) == of_boxes;
  };
  reading.boxes = Only(outputs, [&](const Output& output) { return has_rows(output, true); });
  reading.main = Only(outputs, [&](const Output& output) { return has_rows(output, false); });
  if (reading.boxes < 0) {  // Four columns of logits are told from boxes by name.
    reading.boxes = OnlyNamed(outputs, {"box", "det"});
    reading.main = OnlyNamed(outputs, {"logit", "label", "score"});
  }
  if (reading.boxes < 0 || reading.main < 0 || reading.main == reading.boxes) return false;
  const Shape& logits = outputs[reading.main].shape;
  if (logits.size() != 3 || outputs[reading.boxes].shape != Shape{logits[0], logits[1], 4} ||
      logits[2] > kMostClasses)
    return false;
  reading.classes = static_cast<int>(logits[2]) - (reading.layout == Layout::kDetrSoftmax);
  return reading.classes > 0 && (reading.task == TaskId::kDetect ||
                                 (reading.task == TaskId::kSegment && reading.masks >= 0 &&
                                  outputs[reading.masks].shape[1] == logits[1]));
}

std::optional<Reading> ReadingAs(Layout layout, std::span<const Output> outputs, ImageSize input,
                                 const Stated& stated) {
  Reading reading = {.layout = layout,
                     .keypoint_values = stated.keypoint_values,
                     .main = OnlyOfRank(outputs, 3),
                     .masks = OnlyOfRank(outputs, 4)};
  reading.task = !stated.task.empty()            ? TaskIdOf(stated.task)
                 : layout == Layout::kClassifier ? TaskId::kClassify
                 : reading.masks >= 0            ? TaskId::kSegment
                                                 : TaskId::kDetect;
  bool fits = false;
  if (layout == Layout::kClassifier) {
    const Shape& shape = outputs[0].shape;
    fits = reading.task == TaskId::kClassify && outputs.size() == 1 && shape.size() == 2 &&
           shape[1] > 0 && shape[1] <= kMostClasses;
    if (fits) reading.classes = static_cast<int>(shape[1]);
  } else if (reading.task != TaskId::kClassify) {
    fits = layout == Layout::kBoxes ? FitsBoxes(outputs, stated, reading)
           : layout == Layout::kDetr || layout == Layout::kDetrSoftmax
               ? FitsQueries(outputs, reading)
               : FitsAnchors(outputs, input, stated, reading);
  }
  return fits ? std::optional(reading) : std::nullopt;
}

absl::Status Choose(std::string_view key, std::string& value, std::string_view usual,
                    std::initializer_list<std::string_view> choices) {
  value = absl::AsciiStrToLower(value.empty() ? usual : value);
  if (std::ranges::count(choices, value) > 0) return absl::OkStatus();
  return Invalid(key, " is '", value, "'. Use one of ", absl::StrJoin(choices, ", "), ".");
}

absl::StatusOr<Preprocessing> PreprocessingOf(const Usual& usual, Stated& stated) {
  const bool classifies = usual.layout == Layout::kClassifier;
  LY_RETURN_IF_ERROR(
      classifies ? Choose("fit", stated.fit, usual.fit, {"crop", "stretch"})
                 : Choose("fit", stated.fit, usual.fit, {"letterbox", "top_left", "stretch"}));
  LY_RETURN_IF_ERROR(Choose("channels", stated.channels, usual.channels, {"rgb", "bgr"}));
  LY_RETURN_IF_ERROR(Choose("normalize", stated.normalize, usual.normalize,
                            {"none", "unit", "imagenet", "around_zero"}));
  const int pad = stated.pad.emplace(stated.pad.value_or(114));
  if (pad < 0 || pad > 255) return Invalid("pad is ", pad, ". Use 0 to 255.");
  const bool centred = stated.fit == "letterbox";
  return Preprocessing{
      .filter = centred ? ResizeFilter::kOpenCvBilinear : ResizeFilter::kPillowBilinear,
      .fit = centred                    ? Fit::kCentre
             : stated.fit == "top_left" ? Fit::kTopLeft
                                        : Fit::kStretch,
      .channel_order = stated.channels == "bgr" ? ChannelOrder::kBgr : ChannelOrder::kRgb,
      .divisor = stated.normalize == "none" ? 1.f : 255.f,
      .imagenet = stated.normalize == "imagenet",
      .around_zero = stated.normalize == "around_zero",
      .rounds = centred,
      .pad = static_cast<float>(pad)};
}

std::string Text(std::span<const Output> outputs) {
  return absl::StrJoin(outputs, ", ", [](std::string* text, const Output& output) {
    absl::StrAppend(text, "\"", output.name, "\" ", ShapeText(output.shape));
  });
}

}  // namespace

int YoloxGrids(ImageSize input, int64_t rows) {
  for (int grid = 0; grid < 5; ++grid) {
    rows -= int64_t{input.height >> (3 + grid)} * (input.width >> (3 + grid));
    if (rows == 0) return grid + 1;
  }
  return 0;
}

absl::StatusOr<Described> Describe(std::span<const Output> outputs, ImageSize input,
                                   Stated stated) {
  if (!stated.task.empty())
    LY_RETURN_IF_ERROR(
        Choose("task", stated.task, "", {"detect", "segment", "pose", "obb", "classify"}));
  std::vector<std::string_view> all, candidates;
  std::optional<Reading> reading;
  for (const Usual& usual : kLayouts) {
    all.push_back(usual.name);
    if (!stated.layout.empty() && stated.layout != usual.name) continue;
    const std::optional<Reading> one = ReadingAs(usual.layout, outputs, input, stated);
    // A DETR may have columns for COCO's ids, of which only 80 have names.
    const bool by_ids = one && one->boxes >= 0 && stated.classes == 80 &&
                        one->classes >= kCocoCategoryIds - 1 && one->classes <= kCocoCategoryIds;
    if (!one || (stated.classes > 0 && one->classes != stated.classes && !by_ids)) continue;
    candidates.push_back(usual.name);
    reading = one;
    if (by_ids) reading->classes = stated.classes;
  }
  if (!stated.layout.empty() && std::ranges::count(all, stated.layout) == 0)
    return Invalid("layout is '", stated.layout, "'. Use one of ", absl::StrJoin(all, ", "), ".");
  if (!reading) {
    return Invalid(
        "its outputs, ", Text(outputs), ", fit ",
        stated.layout.empty() ? "no layout that is known" : "neither the layout " + stated.layout,
        stated.layout.empty() ? "" : " nor its variants",
        stated.classes > 0 ? absl::StrCat(" with ", stated.classes, " classes") : "",
        ". Check layout, task and class_names, or get its raw outputs with `libreyolo run`.");
  }
  if (candidates.size() > 1) {
    return Invalid("its outputs, ", Text(outputs),
                   ", fit several layouts, and it has no metadata that chooses one. Give layout=",
                   absl::StrJoin(candidates, " or layout="), ".");
  }
  const Usual& usual = *std::ranges::find(kLayouts, candidates[0], &Usual::name);
  stated.layout = usual.name;
  stated.task = NameOf(reading->task);
  Definition definition;
  LY_ASSIGN_OR_RETURN(definition.preprocessing, PreprocessingOf(usual, stated));
  if (usual.layout == Layout::kClassifier) {
    definition.stride = 1;
    definition.predict = Classification{.preprocessing = definition.preprocessing,
                                        .squashes = stated.fit == "stretch",
                                        .may_be_probabilities = true};
  } else {
    definition.predict = SinglePass(std::bind_front(Decode, *reading));
  }
  return Described{std::move(definition), *reading, std::move(stated)};
}

}  // namespace libreyolo::models::foreign
