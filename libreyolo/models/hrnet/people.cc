#include "libreyolo/models/hrnet/people.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/pose/keypoints.h"
#include "libreyolo/tasks/regions.h"

namespace libreyolo::models::hrnet {

namespace {

constexpr double kMargin = 1.25;
constexpr float kLeastPeak = 0.2f;       // Weaker keypoints do not count towards the score.
constexpr double kMostSimilarity = 0.9;  // The keypoint similarity threshold of pose NMS.

// The part of the image that the network sees, in the proportions of its input.
struct Window {
  Window(const Box& box, ImageSize input) {
    const double ratio = 1.0 * input.width / input.height;
    width = kMargin * std::max<double>(box.width(), ratio * box.height());
    height = width / ratio;
    left = (box.x1 + box.x2 - width) / 2;
    top = (box.y1 + box.y2 - height) / 2;
  }
  double left, top, width, height;
};

// Bilinear, with black outside the image.
void Fill(const ImageView& image, const Window& window, Runner& runner, float* input) {
  const ImageSize size = runner.imgsz;
  const PixelLayout layout = LayoutOf(image.format);
  const double step = window.width / size.width;
  runner.pool.ParallelFor(size.height, [&](int64_t row) {
    float* out = input + 3 * row * size.width;
    const double y = window.top + step * static_cast<double>(row), above = std::floor(y);
    for (int column = 0; column < size.width; ++column) {
      const double x = window.left + step * column, before = std::floor(x);
      for (const int byte : layout.rgb) {
        const auto at = [&](double v, double u) -> double {
          const bool inside = v >= 0 && u >= 0 && v < image.height && u < image.width;
          return inside ? image.data[static_cast<int64_t>(v) * RowBytes(image) +
                                     static_cast<int64_t>(u) * layout.bytes + byte]
                        : 0;
        };
        const auto across = [&](double v) {
          return at(v, before) + (at(v, before + 1) - at(v, before)) * (x - before);
        };
        *out++ =
            static_cast<float>(std::rint(std::lerp(across(above), across(above + 1), y - above))) /
            255;
      }
    }
  });
  Standardize({.imagenet = true}, size, input, runner.pool);
}

// The hottest cell, moved a quarter towards its hotter neighbours.
Keypoint Peak(const View& maps, int index, const Window& window) {
  const int rows = maps.side(2), columns = maps.side(3);
  int best = 0;
  for (int i = 1; i < rows * columns; ++i)
    best = maps(index, i / columns, i % columns) > maps(index, best / columns, best % columns)
               ? i
               : best;
  const float heat = maps(index, best / columns, best % columns);
  const auto [y, x] = std::div(heat > 0 ? best : 0, columns);
  Point cell = {1.0 * x, 1.0 * y};
  if (x > 1 && x < columns - 1 && y > 1 && y < rows - 1) {
    const auto quarter = [](float rise) { return rise > 0 ? 0.25 : rise < 0 ? -0.25 : 0; };
    cell = {x + quarter(maps(index, y, x + 1) - maps(index, y, x - 1)),
            y + quarter(maps(index, y + 1, x) - maps(index, y - 1, x))};
  }
  return {static_cast<float>(window.left + cell.x * window.width / columns),
          static_cast<float>(window.top + cell.y * window.height / rows), heat};
}

struct Person {
  Detection detection;
  double area;
  std::vector<Keypoint> keypoints;
};

absl::Status Read(const View& maps, const Window& window, Person& person) {
  float sum = 0, count = 0;
  for (int i = 0; i < maps.side(1); ++i) {
    const float heat = person.keypoints.emplace_back(Peak(maps, i, window)).confidence;
    if (std::isnan(heat)) return NotANumber();
    if (heat <= kLeastPeak) continue;
    sum += heat;
    ++count;
  }
  person.detection.confidence *= sum / std::max(count, 1.0f);
  return absl::OkStatus();
}

}  // namespace

absl::Status FindPoses(Runner& runner, const ImageView& image, const PredictOptions& options,
                       Results& results) {
  std::vector<Person> people;
  for (const Detection& region : RegionsToSee(options, image.size())) {
    const Window window(region.box, runner.imgsz);
    people.push_back({region, window.width * window.height});
    LY_RETURN_IF_ERROR(runner.Run(
        0, runner.imgsz, [&](float* input) { Fill(image, window, runner, input); },
        [&](std::span<const View> outputs) { return Read(outputs[0], window, people.back()); }));
  }
  std::ranges::stable_sort(people, std::greater(),
                           [](const Person& person) { return person.detection.confidence; });
  const std::vector<double> sigmas = DefaultSigmas(kCocoKeypoints);
  std::vector<const Person*> kept;
  for (const Person& person : people) {
    const auto repeats = [&](const Person* other) {
      return Similarity(person.keypoints, other->keypoints, (person.area + other->area) / 2, sigmas,
                        true) > kMostSimilarity;
    };
    if (std::ranges::any_of(kept, repeats)) continue;
    kept.push_back(&person);
    results.detections.push_back(person.detection);
    results.keypoints.push_back(person.keypoints);
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::models::hrnet
