#include "libreyolo/tasks/ocr/read.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/tasks/dense/maps.h"

namespace libreyolo {

namespace {

constexpr size_t kLinesPerWidth =
    6;  // Lines of like length are padded alike, as Python batches them.

ImageSize PageSize(ImageSize image, int longest) {
  const double scale =
      std::min(1.0, 1.0 * std::min(longest, 4000) / std::max(image.height, image.width));
  const auto side = [&](int length) {
    return 32 * std::max(static_cast<int>(std::nearbyint(std::trunc(length * scale) / 32)), 1);
  };
  return {side(image.height), side(image.width)};
}

// The line's pixels as a rectangle, turned to lie flat if it stands. It may be empty.
Image Straightened(const ImageView& image, const std::array<Point, 4>& corners) {
  const auto [a, b, c, d] = corners;
  const auto length = [](Point p, Point q) {
    return static_cast<int>(std::hypot(p.x - q.x, p.y - q.y));
  };
  const int width = std::max(length(a, b), length(c, d)),
            height = std::max(length(a, d), length(b, c));
  // The perspective that takes the unit square to the corners.
  const Point right = {b.x - c.x, b.y - c.y}, below = {d.x - c.x, d.y - c.y},
              skew = {a.x - b.x - below.x, a.y - b.y - below.y};
  const double determinant = right.x * below.y - right.y * below.x;
  if (width == 0 || height == 0 || determinant == 0) return {};
  const double g = (skew.x * below.y - skew.y * below.x) / determinant,
               h = (right.x * skew.y - right.y * skew.x) / determinant;
  const bool stands = height >= 1.5 * width;
  Image flat(stands ? ImageSize{width, height} : ImageSize{height, width});
  const PixelLayout layout = LayoutOf(image.format);
  for (int row = 0; row < flat.height(); ++row) {
    for (int column = 0; column < flat.width(); ++column) {
      const double u = (stands ? width - 1.0 - row : column) / width,
                   v = 1.0 * (stands ? column : row) / height, depth = g * u + h * v + 1;
      const auto place = [&](double first, double second, double fourth, int side) {
        const double exact =
            (first + (second * (1 + g) - first) * u + (fourth * (1 + h) - first) * v) / depth;
        return exact > -2 ? std::min(exact, side + 1.0) : -2;
      };
      const double x = place(a.x, b.x, d.x, image.width), y = place(a.y, b.y, d.y, image.height);
      const std::array<double, 4> across = CubicWeights(x - std::floor(x)),
                                  down = CubicWeights(y - std::floor(y));
      std::array<double, 3> sums = {};
      for (int tap = 0; tap < 16; ++tap) {
        const auto near = [](double at, int offset, int side) -> int64_t {
          return std::clamp(static_cast<int>(std::floor(at)) + offset - 1, 0, side - 1);
        };
        const uint8_t* pixel = image.data + near(y, tap / 4, image.height) * RowBytes(image) +
                               near(x, tap % 4, image.width) * layout.bytes;
        for (int i = 0; i < 3; ++i)
          sums[i] += down[tap / 4] * across[tap % 4] * pixel[layout.rgb[i]];
      }
      for (int i = 0; i < 3; ++i)
        flat.row(row)[3 * column + i] =
            static_cast<uint8_t>(std::lround(std::clamp(sums[i], 0.0, 255.0)));
    }
  }
  return flat;
}

double Ratio(const Image& line) { return 1.0 * line.width() / line.height(); }

void FillLine(const Image& line, ImageSize size, float* input, ThreadPool& pool) {
  const int width =
      static_cast<int>(std::min<double>(std::ceil(size.height * Ratio(line)), size.width));
  std::vector<float> pixels(int64_t{3} * size.height * width);
  Preprocessing how = kPagePreprocessing;
  std::swap(how.imagenet, how.around_zero);
  Preprocess(line, how, {size.height, width}, pixels.data(), pool);
  std::fill_n(input, 3 * size.height * size.width, 0.0f);
  for (int64_t y = 0; y < size.height; ++y)
    std::copy_n(&pixels[3 * y * width], 3 * width, input + 3 * y * size.width);
}

// Each step's likeliest character counts, unless it is the blank or repeats the last step's.
absl::Status Spell(const View& steps, const Reading& reading, TextLine& line) {
  float count = 0;
  for (int step = 0, last = 0; step < steps.side(1); ++step) {
    const std::span<const float> row(steps.data() + step * steps.layout.strides[1], steps.side(2));
    const int best = static_cast<int>(std::ranges::max_element(row) - row.begin());
    if (std::exchange(last, best) == best || best == 0) continue;
    line.text += reading.charset[best];
    line.confidence += (row[best] - line.confidence) / ++count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadLines(const Reading& reading, Runner& runner, const ImageView& image,
                       const PredictOptions& options, Results& results) {
  const ImageSize page = PageSize(image.size(), std::max(runner.imgsz.height, runner.imgsz.width));
  std::vector<TextLine>& lines = results.text_lines;
  LY_RETURN_IF_ERROR(runner.Run(
      0, page,
      [&](float* input) { Preprocess(image, kPagePreprocessing, page, input, runner.pool); },
      [&](std::span<const View> outputs) {
        const absl::StatusOr<PixelMap<float>> map = MapAt(page, outputs[0], false, runner.pool);
        if (map.ok()) lines = FindLines(*map, image.size(), reading.regions);
        return map.status();
      }));
  std::vector<std::pair<Image, TextLine*>> crops;
  for (TextLine& line : lines) {
    crops.emplace_back(Straightened(image, line.corners), &line);
    if (crops.back().first.width() > 0) continue;
    crops.pop_back();
    line.confidence = -1;
  }
  std::ranges::stable_sort(crops, {}, [](const auto& crop) { return Ratio(crop.first); });
  for (size_t i = 0; i < crops.size(); ++i) {
    const Image& longest =
        crops[std::min((i / kLinesPerWidth + 1) * kLinesPerWidth, crops.size()) - 1].first;
    const int width = static_cast<int>(std::clamp<double>(kLeastLineInput.height * Ratio(longest),
                                                          kLeastLineInput.width, kMaxInputSide));
    // The reader halves the width three times, and its export cannot pad an odd one.
    const ImageSize size = {kLeastLineInput.height, runner.fixed ? (width + 7) / 8 * 8 : width};
    LY_RETURN_IF_ERROR(runner.Run(
        1, size, [&](float* input) { FillLine(crops[i].first, size, input, runner.pool); },
        [&](std::span<const View> outputs) {
          return Spell(outputs[0], reading, *crops[i].second);
        }));
  }
  std::erase_if(lines, [&](const TextLine& line) { return line.confidence < options.conf; });
  return absl::OkStatus();
}

}  // namespace libreyolo
