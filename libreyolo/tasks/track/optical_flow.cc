#include "libreyolo/tasks/track/optical_flow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "libreyolo/image/layout.h"

namespace libreyolo {
namespace {

using Grey = PixelMap<float>;

constexpr int kWindow = 20, kLevels = 4, kMostIterations = 30;

Grey BlankGrey(int height, int width) {
  return {{height, width}, 1, std::vector<float>(size_t{1} * height * width)};
}

// Beyond the image's edge, the edge repeats.
const float* RowOf(const Grey& grey, int y) {
  return &grey.values[size_t{1} * std::clamp(y, 0, grey.size.height - 1) * grey.size.width];
}

Grey ShrunkGrey(const ImageView& image, int shrink) {
  shrink = std::min({shrink, image.height, image.width});
  Grey grey = BlankGrey(image.height / shrink, image.width / shrink);
  const PixelLayout layout = LayoutOf(image.format);
  const float share = 1e-3f / static_cast<float>(shrink * shrink);
  for (int y = 0; y < grey.size.height * shrink; ++y) {
    const uint8_t* pixel = image.data + y * RowBytes(image);
    float* const row = &grey.values[size_t{1} * (y / shrink) * grey.size.width];
    for (int x = 0; x < grey.size.width; ++x) {
      int sum = 0;
      for (int i = 0; i < shrink; ++i, pixel += layout.bytes)
        sum += 299 * pixel[layout.rgb[0]] + 587 * pixel[layout.rgb[1]] + 114 * pixel[layout.rgb[2]];
      row[x] += static_cast<float>(sum) * share;
    }
  }
  return grey;
}

// Pixel i lies where pixel 2i did.
Grey Halved(const Grey& grey) {
  const int width = grey.size.width;
  Grey half = BlankGrey((grey.size.height + 1) / 2, (width + 1) / 2);
  float* out = half.values.data();
  for (int y = 0; y < grey.size.height; y += 2) {
    const float *above = RowOf(grey, y - 1), *row = RowOf(grey, y), *below = RowOf(grey, y + 1);
    const auto column = [&](int x) { return above[x] + 2 * row[x] + below[x]; };
    for (int x = 0; x < width; x += 2)
      *out++ =
          (column(std::max(x - 1, 0)) + 2 * column(x) + column(std::min(x + 1, width - 1))) / 16;
  }
  return half;
}

// The sums of the products of a patch's gradients.
struct Structure {
  // It is large only if the patch changes in every direction.
  float SmallerEigenvalue() const {
    return (xx + yy - std::sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)) / 2;
  }
  void Add(const Structure& other) {
    xx += other.xx;
    xy += other.xy;
    yy += other.yy;
  }

  float xx = 0, xy = 0, yy = 0;
};

Grey Cornerness(const Grey& grey) {
  const auto [height, width] = grey.size;
  std::vector<Structure> of_pixels(grey.values.size());
  for (int y = 0; y < height; ++y) {
    const float *a = RowOf(grey, y - 1), *b = RowOf(grey, y), *c = RowOf(grey, y + 1);
    for (int x = 1; x + 1 < width; ++x) {
      const float dx = a[x + 1] - a[x - 1] + 2 * (b[x + 1] - b[x - 1]) + c[x + 1] - c[x - 1];
      const float dy = c[x - 1] - a[x - 1] + 2 * (c[x] - a[x]) + c[x + 1] - a[x + 1];
      of_pixels[size_t{1} * y * width + x] = {dx * dx, dx * dy, dy * dy};
    }
  }
  Grey strengths = BlankGrey(height, width);
  for (ptrdiff_t at = width + 1; at + width + 1 < std::ssize(of_pixels); ++at) {
    Structure sum;
    for (const ptrdiff_t row : {at - width, at, at + width}) {
      for (ptrdiff_t i = row - 1; i <= row + 1; ++i) sum.Add(of_pixels[i]);
    }
    strengths.values[at] = sum.SmallerEigenvalue();
  }
  return strengths;
}

template <int kSide>
using Patch = std::array<std::array<float, kSide>, kSide>;

// Samples a square around `centre`, between the pixels.
template <int kSide>
Patch<kSide> PatchAt(const Grey& grey, Point centre) {
  const double x = centre.x - (kSide - 1) / 2.0, y = centre.y - (kSide - 1) / 2.0;
  const int left = static_cast<int>(std::floor(x)), top = static_cast<int>(std::floor(y));
  const auto across = static_cast<float>(x - left), down = static_cast<float>(y - top);
  Patch<kSide + 1> pixels;
  const bool inside = left >= 0 && left + kSide < grey.size.width;
  for (int i = 0; i <= kSide; ++i) {
    const float* const row = RowOf(grey, top + i);
    if (inside) {
      std::copy_n(row + left, kSide + 1, pixels[i].begin());
    } else {
      for (int j = 0; j <= kSide; ++j)
        pixels[i][j] = row[std::clamp(left + j, 0, grey.size.width - 1)];
    }
  }
  Patch<kSide> patch;
  for (int i = 0; i < kSide; ++i) {
    for (int j = 0; j < kSide; ++j) {
      patch[i][j] = (1 - down) * ((1 - across) * pixels[i][j] + across * pixels[i][j + 1]) +
                    down * ((1 - across) * pixels[i + 1][j] + across * pixels[i + 1][j + 1]);
    }
  }
  return patch;
}

// Summed by columns, which the compiler can vectorise.
float Dot(const Patch<kWindow>& a, const Patch<kWindow>& b) {
  std::array<float, kWindow> columns = {};
  for (int i = 0; i < kWindow; ++i) {
    for (int j = 0; j < kWindow; ++j) columns[j] += a[i][j] * b[i][j];
  }
  float sum = 0;
  for (const float column : columns) sum += column;
  return sum;
}

// Moves `guess` until the patch there in `after` looks like the one at `point` in `before`.
bool Align(const Grey& before, Point point, const Grey& after, Point& guess) {
  constexpr int kMargin = 2;  // One would do, but rows of 24 vectorise.
  const auto wide = PatchAt<kWindow + 2 * kMargin>(before, point);
  Patch<kWindow> patch, dx, dy;
  for (int i = 0; i < kWindow; ++i) {
    for (int j = 0; j < kWindow; ++j) {
      patch[i][j] = wide[i + kMargin][j + kMargin];
      dx[i][j] = (wide[i + kMargin][j + kMargin + 1] - wide[i + kMargin][j + kMargin - 1]) / 2;
      dy[i][j] = (wide[i + kMargin + 1][j + kMargin] - wide[i + kMargin - 1][j + kMargin]) / 2;
    }
  }
  const Structure s = {Dot(dx, dx), Dot(dx, dy), Dot(dy, dy)};
  if (s.SmallerEigenvalue() < 0.1f * kWindow * kWindow) return false;
  const double determinant = double{s.xx} * s.yy - double{s.xy} * s.xy;
  const double wanted_x = Dot(patch, dx), wanted_y = Dot(patch, dy);
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const bool near_image = guess.x > -kWindow && guess.y > -kWindow &&
                            guess.x < after.size.width + kWindow &&
                            guess.y < after.size.height + kWindow;
    if (!near_image) return false;
    const Patch<kWindow> there = PatchAt<kWindow>(after, guess);
    const double error_x = wanted_x - Dot(there, dx), error_y = wanted_y - Dot(there, dy);
    const Point step = {(s.yy * error_x - s.xy * error_y) / determinant,
                        (s.xx * error_y - s.xy * error_x) / determinant};
    guess = {guess.x + step.x, guess.y + step.y};
    if (step.x * step.x + step.y * step.y < 1e-4) break;
  }
  return true;
}

}  // namespace

Pyramid::Pyramid(const ImageView& image, int shrink) {
  levels_.push_back(ShrunkGrey(image, shrink));
  while (levels_.size() < kLevels &&
         std::min(levels_.back().size.height, levels_.back().size.width) > 2 * kWindow)
    levels_.push_back(Halved(levels_.back()));
}

std::vector<Point> Pyramid::Corners(int most) const {
  const Grey strengths = Cornerness(levels_[0]);
  const float least = std::ranges::max(strengths.values) / 100;
  std::vector<std::pair<float, Point>> peaks;
  for (int y = 2; y + 2 < size().height; ++y) {
    const float *a = RowOf(strengths, y - 1), *b = RowOf(strengths, y),
                *c = RowOf(strengths, y + 1);
    for (int x = 2; x + 2 < size().width; ++x) {
      if (b[x] > least && b[x] >= std::max({a[x - 1], a[x], a[x + 1], b[x - 1], b[x + 1], c[x - 1],
                                            c[x], c[x + 1]}))
        peaks.push_back({b[x], {1.0 * x, 1.0 * y}});
    }
  }
  std::ranges::stable_sort(peaks, std::greater(), &std::pair<float, Point>::first);
  std::vector<Point> corners;
  for (int i = 0; i < std::min<int64_t>(most, std::ssize(peaks)); ++i)
    corners.push_back(peaks[i].second);
  return corners;
}

std::optional<Point> Pyramid::Follow(Point corner, const Pyramid& next) const {
  Point found = corner;
  for (int level = static_cast<int>(levels_.size()) - 1; level >= 0; --level) {
    const double scale = 1 << level;
    Point guess = {found.x / scale, found.y / scale};
    if (Align(levels_[level], {corner.x / scale, corner.y / scale}, next.levels_[level], guess)) {
      found = {guess.x * scale, guess.y * scale};
    } else if (level == 0) {
      return std::nullopt;
    }
  }
  return found;
}

}  // namespace libreyolo
