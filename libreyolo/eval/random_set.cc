#include "libreyolo/eval/random_set.h"

#include <random>

#include "absl/log/absl_check.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/eval/reports.h"

namespace libreyolo {

RandomSet::RandomSet(unsigned seed, int image_count, int class_count, int detections_per_image)
    : names(class_count), samples(image_count) {
  std::mt19937 random(seed);
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  const auto any_label = [&](int classes) {
    Label label = {below(classes)};
    for (double* side : {&label.x, &label.y, &label.width, &label.height})
      *side = 16 * (1 + below(8));
    label.area = label.width * label.height * (below(3) ? 1 : 0.5);
    label.crowd = below(10) == 0;
    return label;
  };
  for (Sample& sample : samples) {
    sample.id = std::ssize(images) + 1;
    ScoredImage& image = images.emplace_back(ScoredImage{&sample});
    for (int i = below(5) ? below(16) : 0; i > 0; --i)
      image.labels.push_back(any_label(class_count - 1));
    for (int i = sample.id % 50 == 3 ? 0 : detections_per_image; i > 0; --i) {
      const Label near = image.labels.empty() || below(4)
                             ? any_label(class_count)
                             : image.labels[below(image.labels.size())];
      const auto moved = [&](double value) { return static_cast<float>(value + 2 * below(7) - 6); };
      image.detections.push_back(
          {{moved(near.x), moved(near.y), moved(near.x + near.width), moved(near.y + near.height)},
           static_cast<float>(1 + below(200)) / 200,
           near.class_id});
    }
  }
}

void RandomSet::Write(const std::filesystem::path& folder) const {
  std::vector<std::string> image_rows, annotations, categories;
  std::vector<int64_t> ids;
  for (const ScoredImage& image : images) {
    image_rows.push_back(absl::StrFormat(R"({"id": %d})", image.sample->id));
    for (const Label& label : image.labels) {
      annotations.push_back(absl::StrFormat(
          R"({"id": %d, "image_id": %d, "category_id": %d, "bbox": [%g, %g, %g, %g], "area": %g, "iscrowd": %d})",
          annotations.size() + 1, image.sample->id, label.class_id, label.x, label.y, label.width,
          label.height, label.area, label.crowd));
    }
  }
  while (ids.size() < names.size()) {
    ids.push_back(std::ssize(ids));
    categories.push_back(absl::StrFormat(R"({"id": %d})", ids.back()));
  }
  ABSL_CHECK_OK(WriteFile(
      folder / "truth.json",
      absl::StrFormat(R"({"info": {}, "images": [%s], "annotations": [%s], "categories": [%s]})",
                      absl::StrJoin(image_rows, ","), absl::StrJoin(annotations, ","),
                      absl::StrJoin(categories, ","))));
  ABSL_CHECK_OK(WritePredictions(folder / "predictions.json", images, ids));
}

}  // namespace libreyolo
