#include "libreyolo/models/mobilesam/prompts.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::models::mobilesam {

namespace {

constexpr size_t kMostPoints = 256;

ImageSize InnerSize(ImageSize image) {
  const auto scaled = [&](int side) {
    return std::max(static_cast<int>(
                        std::lround(side * (1.0 * kSamSide / std::max(image.height, image.width)))),
                    1);
  };
  return {scaled(image.height), scaled(image.width)};
}

// Waves of each point's place, plus the embedding of its kind.
std::vector<float> TokensOf(const Prompt& prompt, ImageSize image, const StateDict& parameters) {
  const auto table = [&](const std::string& name) {
    return parameters.Find("prompt_encoder." + name)->ToFloat32();
  };
  const Tensor rates = table("pe_layer.positional_encoding_gaussian_matrix");
  const ImageSize inner = InnerSize(image);
  std::vector<float> tokens;
  const auto add = [&](Point at, int kind) {
    const Tensor embedding = table(absl::StrCat("point_embeddings.", kind, ".weight"));
    const double x = 2 * (at.x * inner.width / image.width + 0.5) / kSamSide - 1,
                 y = 2 * (at.y * inner.height / image.height + 0.5) / kSamSide - 1;
    constexpr int kHalf = kSamWidth / 2;
    for (int i = 0; i < kSamWidth; ++i) {
      const double angle = 2 * std::numbers::pi *
                           (x * rates.floats()[i % kHalf] + y * rates.floats()[kHalf + i % kHalf]);
      tokens.push_back(static_cast<float>(i < kHalf ? std::sin(angle) : std::cos(angle)) +
                       embedding.floats()[i]);
    }
  };
  for (const Point point : prompt.inside) add(point, 1);
  for (const Point point : prompt.outside) add(point, 0);
  if (prompt.box) {
    add({prompt.box->x1, prompt.box->y1}, 2);
    add({prompt.box->x2, prompt.box->y2}, 3);
  } else {
    const Tensor none = table("not_a_point_embed.weight");
    std::ranges::copy(none.floats(), std::back_inserter(tokens));
  }
  return tokens;
}

std::vector<Prompt> Grid(ImageSize image, int side) {
  std::vector<Prompt> prompts;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column)
      prompts.push_back(
          {{{(column + 0.5) / side * image.width, (row + 0.5) / side * image.height}}});
  }
  return prompts;
}

}  // namespace

absl::Status CheckPrompts(std::span<const Prompt> prompts, ImageSize image) {
  const std::string extent = absl::StrCat(" the image, which is ", image.width, " wide and ",
                                          image.height, " high. Give x and then y, in pixels.");
  for (const auto& [inside, outside, box] : prompts) {
    if (inside.empty() && outside.empty() && !box)
      return Invalid("a prompt is empty. Give it a point or a box.");
    if (inside.size() + outside.size() > kMostPoints)
      return Invalid("a prompt is too long: it may have ", kMostPoints, " points.");
    for (const auto* points : {&inside, &outside}) {
      for (const auto [x, y] : *points) {
        if (!(x >= 0 && x <= image.width && y >= 0 && y <= image.height))
          return Invalid("the point (", x, ", ", y, ") is outside", extent);
      }
    }
    if (!box) continue;
    const std::string corners =
        absl::StrCat("the box (", box->x1, ", ", box->y1, ", ", box->x2, ", ", box->y2, ")");
    if (!(box->width() > 0 && box->height() > 0))
      return Invalid(corners, " is empty. Give x1, y1, x2, y2.");
    if (Iou(*box, {0, 0, static_cast<float>(image.width), static_cast<float>(image.height)}) <= 0 ||
        !std::isfinite(box->width() * box->height()))
      return Invalid(corners, " is outside", extent);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> EncodeForSam(Runner& runner, const ImageView& image) {
  const ImageSize inner = InnerSize(image.size());
  const auto fill = [&](float* input) {
    PlaceImage(PillowCrop(image, inner, false, 0, 0, inner), {}, true, std::nullopt, runner.imgsz,
               input, runner.pool);
  };
  Tensor tokens;
  LY_RETURN_IF_ERROR(runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
    tokens = CopyOf(outputs[0]);
    return absl::OkStatus();
  }));
  return tokens;
}

absl::Status DecodePrompts(Runner& runner, const Tensor& image, const PredictOptions& options,
                           Results& results) {
  const ImageSize size = results.original_size, inner = InnerSize(size);
  LY_RETURN_IF_ERROR(CheckPrompts(options.prompts, size));
  const auto taps = [](int used, int outputs) {
    return Chained(LinearTaps(4 * kSamGrid, kSamSide), LinearTaps(used, outputs));
  };
  const Taps down = taps(inner.height, size.height), across = taps(inner.width, size.width);
  const bool everything = options.prompts.empty();
  std::vector<std::pair<Detection, Mask>> found;
  const auto keep = [&](std::span<const View> outputs) {
    const View& scores = outputs[1];
    if (std::isnan(scores(0))) return NotANumber();
    // The first mask is for a prompt with one answer, and the others for one with three.
    std::vector<int> chosen =
        options.multimask || everything ? std::vector{1, 2, 3} : std::vector{0};
    if (everything) chosen = {std::ranges::max(chosen, {}, [&](int i) { return scores(i); })};
    for (const int i : chosen) {
      if (options.conf > 0 && scores(i) < static_cast<float>(options.conf)) continue;
      Mask mask = MaskAbove(outputs[0], i, down, across, 0);
      if (const Box box = BoundsOf(mask); AreaOf(mask) > 0)
        found.emplace_back(Detection{box, scores(i)}, std::move(mask));
    }
    return absl::OkStatus();
  };
  for (const Prompt& prompt : everything ? Grid(size, options.points_per_side) : options.prompts) {
    const std::vector<float> tokens = TokensOf(prompt, size, runner.parameters);
    const auto fill = [&](float* input) {
      std::ranges::copy(tokens, std::ranges::copy(image.floats(), input).out);
    };
    LY_RETURN_IF_ERROR(runner.Run(1, {1, static_cast<int>(tokens.size()) / kSamWidth}, fill, keep));
  }
  if (everything || std::ssize(found) > options.max_det)
    std::ranges::stable_sort(found, std::greater(),
                             [](const auto& one) { return one.first.confidence; });
  Suppressor suppressor({.iou = everything ? 0.7 : 1, .max_det = options.max_det});
  for (auto& [detection, mask] : found) {
    if (!suppressor.full() && suppressor.Offer(detection)) results.masks.push_back(std::move(mask));
  }
  results.detections = std::move(suppressor).Finish();
  return absl::OkStatus();
}

}  // namespace libreyolo::models::mobilesam
