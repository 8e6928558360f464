#include "libreyolo/serve/request_keys.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/options/prediction_keys.h"
#include "libreyolo/options/prompt_keys.h"
#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {
namespace {

absl::Status CheckAtMost(std::string_view what, int64_t value, int64_t limit) {
  if (value <= limit) return absl::OkStatus();
  return Fail(kConfigRangeError,
              absl::StrCat(what, " is ", value, ", and this server's limit is ", limit, "."));
}

int64_t PromptCount(const PredictOptions& options) {
  size_t count = options.regions ? options.regions->size() : 0;
  for (const Prompt& prompt : options.prompts)
    count += std::max<size_t>(prompt.inside.size() + prompt.outside.size(), 1);
  return static_cast<int64_t>(count);
}

int LongerSide(ImageSize size) { return std::max(size.height, size.width); }

}  // namespace

const Options& RequestKeys() {
  static const auto* const keys =
      new Options(Joined({PredictionKeys(),
                          TilingKeys(),
                          PromptKeys(),
                          {{"format", Option::Type::kText, "json",
                            "json for the results; jpg, png or webp for a picture of them."}}}));
  return *keys;
}

absl::StatusOr<Arguments> ParseRequestKeys(const Pairs& pairs) {
  std::vector<std::string> words;
  for (const auto& [key, value] : pairs) {
    LY_RETURN_IF_ERROR(CheckAtMost("The length of a key with its value",
                                   std::ssize(key) + std::ssize(value),
                                   RequestLimits::kValueBytes));
    const auto option = std::ranges::find(RequestKeys(), key, &Option::key);
    const bool bare_flag =
        value.empty() && option != RequestKeys().end() && option->type == Option::Type::kFlag;
    words.push_back(bare_flag ? key : absl::StrCat(key, "=", value));
  }
  absl::StatusOr<Arguments> keys = Arguments::ParseRemote(words, RequestKeys());
  if (!keys.ok()) {
    const Failure failure = FailureOf(keys.status());
    if (!failure.suggestion.starts_with("--help")) return keys;
    return Fail(kConfigUnknownKey, failure.message, "/openapi.json lists the keys.");
  }
  LY_RETURN_IF_ERROR(CheckAtMost("max_det", keys->Integer("max_det"), RequestLimits::kDetections));
  LY_RETURN_IF_ERROR(CheckAtMost("points_per_side", keys->Integer("points_per_side"),
                                 RequestLimits::kPointsPerSide));
  LY_RETURN_IF_ERROR(CheckAtMost("The number of classes", std::ssize(keys->List("classes")),
                                 RequestLimits::kPrompts));
  return keys;
}

absl::StatusOr<Predictor> ReadPredictor(const Arguments& keys, const Model& model,
                                        const RequestLimits& limits) {
  const int side = std::max(limits.imgsz, LongerSide(model.info().input_size));
  if (keys.Has("imgsz")) {
    LY_ASSIGN_OR_RETURN(const ImageSize size, ReadSize(keys.Text("imgsz")));
    LY_RETURN_IF_ERROR(CheckAtMost("imgsz", LongerSide(size), side));
  }
  LY_RETURN_IF_ERROR(CheckAtMost("tile", keys.Integer("tile"), side));
  Predictor predictor = {model};
  LY_ASSIGN_OR_RETURN(predictor.options, ReadPredictOptions(keys, model));
  if (!keys.Has("conf")) predictor.options.conf = model.info().conf;
  LY_RETURN_IF_ERROR(ReadPrompts(keys, model, predictor.options));
  LY_RETURN_IF_ERROR(CheckAtMost("The number of points and boxes", PromptCount(predictor.options),
                                 RequestLimits::kPrompts));
  LY_ASSIGN_OR_RETURN(predictor.tile_overlap, ReadTileOverlap(keys, model, predictor.options));
  return predictor;
}

absl::Status CheckTileCount(const Predictor& predictor, ImageSize image) {
  if (!predictor.tile_overlap) return absl::OkStatus();
  const int side = predictor.options.imgsz->width;
  const auto along = [&](int length) {
    return 1 + static_cast<int64_t>(
                   std::ceil(std::max(length - side, 0) / (side * (1 - *predictor.tile_overlap))));
  };
  return CheckAtMost("The number of tiles", along(image.height) * along(image.width),
                     RequestLimits::kTiles);
}

}  // namespace libreyolo::serve
