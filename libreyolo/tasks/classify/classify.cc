#include "libreyolo/tasks/classify/classify.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo {

namespace {

Image CentreOf(const ImageView& image, const Classification& how, ImageSize input,
               const PredictOptions& options) {
  const bool bicubic =
      options.interpolation.empty() ? how.bicubic : options.interpolation == "bicubic";
  if (how.squashes && options.crop_pct == 0) return PillowCrop(image, input, bicubic, 0, 0, input);
  const double exact = std::max(input.height, input.width) /
                       (options.crop_pct > 0 ? options.crop_pct : how.crop_pct);
  const auto shorter = static_cast<int64_t>(how.rounds ? std::nearbyint(exact) : exact);
  const auto scaled = [&](int side) {
    return static_cast<int>(
        std::min<int64_t>(shorter * side / std::min(image.height, image.width), INT_MAX));
  };
  const ImageSize whole = {scaled(image.height), scaled(image.width)};
  const auto half = [](int spare) { return static_cast<int>(std::nearbyint(spare / 2.0)); };
  return PillowCrop(image, whole, bicubic, half(whole.width - input.width),
                    half(whole.height - input.height), input);
}

absl::Status ToUnitLength(std::vector<float>& values) {
  const double length =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  for (float& value : values) value = static_cast<float>(value / length);
  return length > 0 && std::isfinite(length) ? absl::OkStatus() : NotANumber();
}

bool AreProbabilities(const std::vector<float>& values) {
  return std::ranges::min(values) >= 0 &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) < 5e-3;
}

absl::Status ToProbabilities(std::vector<float>& probabilities, bool each_alone) {
  if (each_alone) {
    for (float& value : probabilities) value = 1 / (1 + std::exp(-value));
    return std::ranges::any_of(probabilities, [](float value) { return std::isnan(value); })
               ? NotANumber()
               : absl::OkStatus();
  }
  const float largest = std::ranges::max(probabilities);
  double total = 0;
  for (float& value : probabilities) {
    value = std::exp(value - largest);
    total += value;
  }
  for (float& value : probabilities) value = static_cast<float>(value / total);
  return std::isnan(total) ? NotANumber() : absl::OkStatus();
}

}  // namespace

absl::Status Classification::operator()(Runner& runner, const ImageView& image,
                                        const PredictOptions& options, Results& results) const {
  return runner.Run(
      0, runner.imgsz,
      [&](float* input) {
        Preprocess(CentreOf(image, *this, runner.imgsz, options), preprocessing, runner.imgsz,
                   input, runner.pool);
      },
      [&](std::span<const View> outputs) {
        const bool embeds = TaskIdOf(results.task) == TaskId::kEmbed;
        std::vector<float>& values = embeds ? results.embedding : results.probabilities;
        for (int i = 0; i < outputs[0].side(1); ++i) values.push_back(outputs[0](i));
        if (may_be_probabilities && AreProbabilities(values)) return absl::OkStatus();
        return embeds ? ToUnitLength(values) : ToProbabilities(values, options.multi_label);
      });
}

std::vector<int> Likeliest(std::span<const float> probabilities, int count) {
  std::vector<int> ids(probabilities.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, std::greater(), [&](int id) { return probabilities[id]; });
  ids.resize(std::min<size_t>(ids.size(), count));
  return ids;
}

}  // namespace libreyolo
