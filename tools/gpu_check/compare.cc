#include "tools/gpu_check/compare.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "libreyolo/models/families.h"
#include "libreyolo/testing/seeded_model.h"

namespace libreyolo::gpu_check {

double Agreement(const Results& want, const Results& got, double slack) {
  const auto found = std::ranges::count_if(want.detections, [&](const Detection& a) {
    const double reach = slack * (1 + std::max(std::abs(a.box.width()), std::abs(a.box.height())));
    return std::ranges::any_of(got.detections, [&](const Detection& b) {
      return a.class_id == b.class_id && std::abs(a.confidence - b.confidence) <= slack &&
             std::max({std::abs(a.box.x1 - b.box.x1), std::abs(a.box.y1 - b.box.y1),
                       std::abs(a.box.x2 - b.box.x2), std::abs(a.box.y2 - b.box.y2)}) <= reach;
    });
  });
  return static_cast<double>(found) /
         static_cast<double>(std::max<size_t>(want.detections.size(), 1));
}

std::vector<Verdict> CompareFamilies(bool with_half) {
  // Seeded weights are full of near ties, which half precision decides otherwise.
  const struct {
    const char* name;
    LoadOptions options;
    double slack, least;
  } kPrecisions[] = {{"fp32", {.device = "cuda"}, 1e-3, 0.95},
                     {"fp16", {.half = true, .device = "cuda"}, 0.05, 0.7},
                     {"bf16", {.half = true, .device = "cuda", .bf16 = true}, 0.2, 0.7}};
  const Image image = SeededImage({150, 220});
  std::vector<Verdict> verdicts;
  for (const models::Family& family : models::Families()) {
    if (std::ranges::count(kCoreDetectors, family.name) == 0) continue;
    const std::string size(family.sizes[0].name);
    const std::filesystem::path file =
        WriteTemporary(SeededCheckpoint({std::string(family.name), {size, 5}, {160, 160}}));
    const Results want =
        *Model::Load(file)->Predict(image, {.conf = 0.001, .iou = 1, .max_det = 40});
    for (const auto& [name, options, slack, least] :
         std::span(kPrecisions).first(with_half ? 3 : 1)) {
      const absl::StatusOr<Model> model = Model::Load(file, options);
      const absl::StatusOr<Results> got =
          model.ok() ? model->Predict(image, {.conf = 0.001, .iou = 1}) : model.status();
      const double share = got.ok() ? Agreement(want, *got, slack) : 0;
      verdicts.push_back(
          {absl::StrFormat("%s-%s in %s: %.0f%% of the CPU's detections%s%s", family.name, size,
                           name, 100 * share, got.ok() ? "" : "; ", got.status().message()),
           share >= least});
    }
    std::filesystem::remove_all(file.parent_path());
  }
  return verdicts;
}

}  // namespace libreyolo::gpu_check
