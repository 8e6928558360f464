#include "libreyolo/train/augment/sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "libreyolo/base/thread_pool.h"
#include "libreyolo/image/preprocess.h"

namespace libreyolo::train {
namespace {

std::span<uint8_t> BytesOf(Image& image) {
  return {image.row(0), size_t{3} * image.width() * image.height()};
}

uint8_t Byte(float value) {
  return static_cast<uint8_t>(std::lrintf(std::clamp(value, 0.0f, 255.0f)));
}

void AddLabels(const TrainSample& from, const Affine& m, TrainSample& to) {
  AppendMoved(from.objects, m, to.image.size(), to.objects);
  PaintMoved(from.class_map, m, to.image.size(), to.class_map);
}

void ReflectLabels(const Affine& m, std::span<const int> flip_order, TrainSample& picture) {
  AddLabels({{}, std::exchange(picture.objects, {}), std::exchange(picture.class_map, {})}, m,
            picture);
  for (Target& one : picture.objects) {
    const std::vector<Keypoint> before = one.keypoints;
    for (size_t i = 0; i < before.size(); ++i) one.keypoints[i] = before[flip_order[i]];
  }
}

float Ratio(int a, int b) { return static_cast<float>(a) / static_cast<float>(b); }

}  // namespace

TrainSample Blank(ImageSize size, uint8_t grey) {
  TrainSample picture = {Image(size)};
  std::ranges::fill(BytesOf(picture.image), grey);
  return picture;
}

TrainSample Scaled(const TrainSample& picture, double factor) {
  const ImageSize from = picture.image.size(),
                  size = {std::max(1, static_cast<int>(std::lround(from.height * factor))),
                          std::max(1, static_cast<int>(std::lround(from.width * factor)))};
  if (size == from) return {Image::CopyOf(picture.image), picture.objects, picture.class_map};
  TrainSample scaled = {Image(size)};
  std::vector<float> values(BytesOf(scaled.image).size());
  ThreadPool alone(1);
  Preprocess(picture.image, {.fit = Fit::kStretch}, size, values.data(), alone);
  std::ranges::transform(values, scaled.image.row(0),
                         [](float whole) { return static_cast<uint8_t>(whole); });
  AddLabels(picture, {Ratio(size.width, from.width), 0, 0, 0, Ratio(size.height, from.height), 0},
            scaled);
  return scaled;
}

void Paste(const TrainSample& part, int left, int top, TrainSample& whole) {
  const int first = std::max(left, 0),
            last = std::min(left + part.image.width(), whole.image.width());
  const int bottom = std::min(top + part.image.height(), whole.image.height());
  for (int y = std::max(top, 0); first < last && y < bottom; ++y) {
    std::memcpy(whole.image.row(y) + 3 * first, part.image.row(y - top) + 3 * (first - left),
                size_t{3} * (last - first));
  }
  AddLabels(part, {1, 0, static_cast<float>(left), 0, 1, static_cast<float>(top)}, whole);
}

TrainSample Warped(const TrainSample& picture, const Affine& m, ImageSize size, uint8_t grey) {
  TrainSample warped = Blank(size, grey);
  const Image& source = picture.image;
  const float determinant = m[0] * m[4] - m[1] * m[3];
  const auto last_x = static_cast<float>(source.width() - 1),
             last_y = static_cast<float>(source.height() - 1);
  for (int y = 0; y < size.height; ++y) {
    uint8_t* out = warped.image.row(y);
    for (int x = 0; x < size.width; ++x, out += 3) {
      const float dx = static_cast<float>(x) + 0.5f - m[2],
                  dy = static_cast<float>(y) + 0.5f - m[5];
      const float u = (m[4] * dx - m[1] * dy) / determinant - 0.5f,
                  v = (m[0] * dy - m[3] * dx) / determinant - 0.5f;
      if (!(u >= -0.5f && v >= -0.5f && u < last_x + 0.5f && v < last_y + 0.5f)) continue;
      const int column = static_cast<int>(std::max(u, 0.0f) * 256),
                row = static_cast<int>(std::max(v, 0.0f) * 256);
      const int across = column & 255, down = row & 255, next = u < last_x ? 3 : 0;
      const uint8_t *upper = source.row(row >> 8) + 3 * (column >> 8),
                    *lower = v < last_y ? upper + 3 * source.width() : upper;
      for (int c = 0; c < 3; ++c) {
        const int above = upper[c] * (256 - across) + upper[c + next] * across,
                  below = lower[c] * (256 - across) + lower[c + next] * across;
        out[c] = (above * (256 - down) + below * down + (1 << 15)) >> 16;
      }
    }
  }
  AddLabels(picture, m, warped);
  return warped;
}

void Blend(const TrainSample& other, TrainSample& picture) {
  const uint8_t* next = other.image.row(0);
  for (uint8_t& value : BytesOf(picture.image)) value = (value + *next++) / 2;
  picture.objects.insert(picture.objects.end(), other.objects.begin(), other.objects.end());
}

void Mirror(std::span<const int> flip_order, TrainSample& picture) {
  const int width = picture.image.width();
  for (int y = 0; y < picture.image.height(); ++y) {
    uint8_t* row = picture.image.row(y);
    for (int x = 0; x < width / 2; ++x)
      std::swap_ranges(row + 3 * x, row + 3 * x + 3, row + 3 * (width - 1 - x));
  }
  ReflectLabels({-1, 0, static_cast<float>(width), 0, 1, 0}, flip_order, picture);
}

void TurnUpsideDown(std::span<const int> flip_order, TrainSample& picture) {
  Image& image = picture.image;
  for (int y = 0; y < image.height() / 2; ++y)
    std::swap_ranges(image.row(y), image.row(y + 1), image.row(image.height() - 1 - y));
  ReflectLabels({1, 0, 0, 0, -1, static_cast<float>(image.height())}, flip_order, picture);
}

void ShiftHsv(float hue, float saturation, float value, Image& image) {
  if (hue == 0 && saturation == 0 && value == 0) return;
  const std::span<uint8_t> bytes = BytesOf(image);
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const float red = bytes[i], green = bytes[i + 1], blue = bytes[i + 2];
    const float top = std::max({red, green, blue}), range = top - std::min({red, green, blue});
    const float spread = std::max(range, 1.0f);
    const float sixths = 6 * hue + (top == red     ? (green - blue) / spread
                                    : top == green ? (blue - red) / spread + 2
                                                   : (red - green) / spread + 4);
    const float bright = std::clamp(top + value, 0.0f, 255.0f),
                depth =
                    bright * std::clamp(range / std::max(top, 1.0f) + saturation / 255, 0.0f, 1.0f);
    for (int c = 0; c < 3; ++c) {  // A channel fades as the hue leaves its own.
      const float away = std::abs(sixths - static_cast<float>(2 * c));
      bytes[i + c] =
          Byte(bright - depth * std::clamp(std::min(away, std::abs(6 - away)) - 1, 0.0f, 1.0f));
    }
  }
}

void AdjustColours(float brightness, float contrast, float saturation, std::array<int, 3> channels,
                   Image& image) {
  const std::span<uint8_t> bytes = BytesOf(image);
  const auto grey = [&](size_t i) {
    return static_cast<float>(299 * bytes[i] + 587 * bytes[i + 1] + 114 * bytes[i + 2]) / 1000;
  };
  double total = 0;
  for (size_t i = 0; i < bytes.size(); i += 3) total += grey(i);
  const auto mean = static_cast<float>(3 * total / static_cast<double>(bytes.size()));
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const float own = grey(i);
    const std::array<uint8_t, 3> old = {bytes[i], bytes[i + 1], bytes[i + 2]};
    for (int c = 0; c < 3; ++c) {
      const float coloured = own + (static_cast<float>(old[channels[c]]) - own) * saturation;
      bytes[i + c] = Byte(brightness * (mean + (coloured - mean) * contrast));
    }
  }
}

}  // namespace libreyolo::train
