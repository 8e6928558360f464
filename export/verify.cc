#include "export/verify.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/runtime/runners.h"

namespace libreyolo::exporting {
namespace {

struct Tolerance {
  std::string_view precision;
  Difference difference;
  // The objects that must be within it, as a share of their confidence. The rest may differ, since
  // a near tie in a model's own top-k swaps whole objects in any runtime.
  double share;
};

constexpr Tolerance kTolerances[] = {{"fp32", {1, 0.02, 0.02}, 0.75},
                                     {"fp16", {4, 0.05, 0.15}, 0.5},
                                     {"int8", {10, 0.15, 0.35}, 0.5}};

// Without suppression, a near tie cannot turn a small difference into a missing box. Readers of an
// export round a classifier's crop in their own way, so there is none.
PredictOptions TrialOptions(int max_det) {
  PredictOptions options = {.conf = 0, .iou = 1, .max_det = max_det, .crop_pct = 1};
  options.points_per_side = 3;
  return options;
}

// The photo may give the networks after the first nothing to do, as it has no text to read. Each
// runs on noise, at a width that it was not written for.
absl::StatusOr<double> ErrorOfFurtherNetworks(const LoadedModel& source,
                                              const LoadedModel& exported) {
  ComparingRunner both(source, exported, exported.info.input_size);
  for (int network = 1; network < source.definition.ExportedNetworks(); ++network) {
    ImageSize size = source.UsualSize(network);
    if (source.definition.networks[network].free_width) size.width *= 2;
    const int64_t count = ElementCount(source.InputShape(size, network));
    const auto fill = [&](float* input) {
      std::minstd_rand random(1);
      std::uniform_real_distribution<float> level(-1, 1);
      std::generate_n(input, count, [&] { return level(random); });
    };
    LY_RETURN_IF_ERROR(
        both.Run(network, size, fill, [](std::span<const View>) { return absl::OkStatus(); }));
  }
  return both.largest_error();
}

absl::StatusOr<Distance> MeasureDistance(const LoadedModel& source, const LoadedModel& exported) {
  const ImageSize size = exported.info.input_size;
  LY_ASSIGN_OR_RETURN(const Image photo, DecodeImage(SampleImageFile()));
  const ImageView image = TrialView(source, photo, size);
  SessionRunner runner(source, size);
  runner.fixed = true;  // As the export is.
  LY_ASSIGN_OR_RETURN(const Results want, source.Predict(runner, image, TrialOptions(10)));
  LY_ASSIGN_OR_RETURN(const Results got, exported.Predict(image, TrialOptions(1000)));
  absl::StatusOr<Distance> distance = source.task->distance(want, got);
  if (!absl::IsFailedPrecondition(distance.status())) return distance;

  // The model finds nothing in the photo, but its network's outputs can still be compared.
  ComparingRunner both(source, exported, size);
  LY_RETURN_IF_ERROR(source.Predict(both, image, TrialOptions(10)).status());
  return WholeImageDistance(both.largest_error());
}

}  // namespace

absl::StatusOr<Exported::Difference> VerifyExport(const LoadedModel& source,
                                                  const LoadedModel& exported,
                                                  std::string_view precision) {
  ModelParts in_fp32 = source;
  in_fp32.options.half = false;
  const LoadedModel reference(std::move(in_fp32));
  LY_ASSIGN_OR_RETURN(const Distance distance, MeasureDistance(reference, exported));
  LY_ASSIGN_OR_RETURN(const double further_error, ErrorOfFurtherNetworks(reference, exported));
  const Tolerance& tolerance = *std::ranges::find(kTolerances, precision, &Tolerance::precision);
  auto [pixels, confidence, content] = distance.Largest();
  content = std::max(content, further_error);
  if (distance.ShareWithin(tolerance.difference) < tolerance.share ||
      further_error > tolerance.difference.content) {
    return absl::InternalError(absl::StrFormat(
        "the %s export gives other results than the model, so it was not kept. On the sample photo "
        "they differ by up to %.3g px, %.3g in confidence and %.3g in content, where %g, %g and %g "
        "are allowed. Use %s.",
        precision, pixels, confidence, content, tolerance.difference.pixels,
        tolerance.difference.confidence, tolerance.difference.content,
        precision == "fp32" ? "another format" : "fp32"));
  }
  // A result without boxes has always reported its error as a confidence.
  return Exported::Difference{
      pixels, FindsBoxes(source.task->id) ? confidence : std::max(confidence, content), content};
}

}  // namespace libreyolo::exporting
