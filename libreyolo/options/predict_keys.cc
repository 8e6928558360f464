#include "libreyolo/options/predict_keys.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

constexpr std::string_view kResizeFilters[] = {"bilinear", "bicubic"};

constexpr PredictKey kPredictKeys[] = {
    {"conf", &PredictOptions::conf, "Keep detections above this confidence.", 0, 1},
    {"iou", &PredictOptions::iou, "IoU threshold for non-maximum suppression.", 0, 1},
    {"max_det", &PredictOptions::max_det, "Keep at most this many detections per image.", 1},
    {"agnostic_nms", &PredictOptions::agnostic_nms,
     "Let boxes of different classes suppress each other."},
    {"crop_pct", &PredictOptions::crop_pct,
     "Fraction of the shorter side that a classifier sees; 0 uses the model's own.", 0.1, 1, true},
    {.name = "interpolation",
     .member = &PredictOptions::interpolation,
     .help = "A classifier's resize filter, bilinear or bicubic; the model's own by default.",
     .choices = kResizeFilters},
    {"multi_label", &PredictOptions::multi_label,
     "Score each class of a classifier independently."},
    {"tile", &PredictOptions::tile, "Tile size for image restoration; 0 tiles only large images.",
     64, kMaxInputSide, true},
    {"text_threshold", &PredictOptions::text_threshold,
     "Score that a word needs to be part of a grounding_dino label.", 0, 1},
    {"multimask", &PredictOptions::multimask, "Return three masks for each mobilesam prompt."},
    {"points_per_side", &PredictOptions::points_per_side,
     "Size of the point grid that mobilesam tries without a prompt.", 1, 128},
};

absl::Status CheckValue(const PredictKey& key, double value) {
  if ((value >= key.min && value <= key.max) || (value == 0 && key.zero_is_automatic))
    return absl::OkStatus();
  if (key.max == PredictKey().max)
    return Invalid(key.name, " is ", value, ". Use ", key.min, " or more.");
  return Invalid(key.name, " is ", value, ". Use ", key.min, " to ", key.max,
                 key.zero_is_automatic ? ", or 0." : ".");
}

absl::Status CheckValue(const PredictKey& key, const std::string& value) {
  if (value.empty() || key.choices.empty() || std::ranges::count(key.choices, value) > 0)
    return absl::OkStatus();
  return Invalid(key.name, " is '", value, "'. Use ", absl::StrJoin(key.choices, " or "), ".");
}

absl::Status CheckRegions(const std::vector<Detection>& regions) {
  for (const auto& [box, confidence, id] : regions) {
    const float magnitude = std::abs(box.x1) + std::abs(box.y1) + std::abs(box.x2) +
                            std::abs(box.y2) + std::abs(confidence);
    if (!(magnitude < 1e8)) return Invalid("a region's corners are not pixels of any image.");
  }
  return absl::OkStatus();
}

}  // namespace

std::span<const PredictKey> PredictKeys() { return kPredictKeys; }

absl::Status CheckOptions(const PredictOptions& options, int classes) {
  for (const PredictKey& key : kPredictKeys) {
    LY_RETURN_IF_ERROR(
        std::visit([&](auto member) { return CheckValue(key, options.*member); }, key.member));
  }
  for (const int id : options.classes) {
    if (id < 0 || id >= classes) {
      return Invalid("classes has ", id, ", but this model's are 0 to ", classes - 1, ".");
    }
  }
  if (options.regions) LY_RETURN_IF_ERROR(CheckRegions(*options.regions));
  const auto [height, width] = options.imgsz.value_or(ImageSize{1, 1});
  if (std::min(height, width) < 1 || std::max(height, width) > kMaxInputSide) {
    return Invalid("imgsz is ", height, "x", width, ". Each side must be 1 to ", kMaxInputSide,
                   ".");
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
