#include "libreyolo/image/canvas.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "libreyolo/image/font.h"

namespace libreyolo {
namespace {

// DejaVu Sans rises 0.93 em above its baseline and falls 0.24 em below.
int Ascent(int size) { return (size * 93 + 50) / 100; }
int LineHeight(int size) { return Ascent(size) + (size * 24 + 99) / 100; }

int Floor(double value) { return static_cast<int>(std::clamp(std::floor(value), -1e9, 1e9)); }
int Ceil(double value) { return -Floor(-value); }

}  // namespace

Colour PaletteColour(int64_t index) {
  // Steps of the golden ratio keep any run of hues spread around the circle.
  const double sixths = 6 * std::fmod(0.6 + static_cast<double>(index) * std::numbers::phi, 1);
  const auto channel = [&](int offset) {
    const double along = std::fmod(sixths + offset, 6);
    return static_cast<uint8_t>(245 - 215 * std::clamp(std::min(along, 4 - along), 0.0, 1.0));
  };
  return {channel(5), channel(3), channel(1)};
}

Colour InkOn(Colour background) {
  const int luma = (30 * background.red + 59 * background.green + 11 * background.blue) / 100;
  return luma > 128 ? kBlack : kWhite;
}

Rect RectAround(const Box& box) {
  return {Floor(box.x1), Floor(box.y1), Ceil(box.x2), Ceil(box.y2)};
}

ImageSize MeasureText(std::string_view text, const TextStyle& style) {
  ImageSize size = {.height = LineHeight(style.size)};
  for (const Glyph* glyph : GlyphsOf(text, style.size)) size.width += glyph->advance;
  if (style.upward) std::swap(size.width, size.height);
  return size;
}

void Canvas::Fill(Colour colour) { FillRect({0, 0, image_.width(), image_.height()}, colour); }

void Canvas::FillRect(const Rect& rect, Colour colour) {
  const Rect area = Clipped(rect);
  for (int y = area.top; y < area.bottom; ++y) {
    for (int x = area.left; x < area.right; ++x) std::memcpy(image_.row(y) + 3 * x, &colour, 3);
  }
}

void Canvas::StrokeRect(const Rect& rect, int thickness, Colour colour) {
  const auto [left, top, right, bottom] = rect;
  FillRect({left, top, right, std::min(top + thickness, bottom)}, colour);
  FillRect({left, std::max(bottom - thickness, top), right, bottom}, colour);
  FillRect({left, top, std::min(left + thickness, right), bottom}, colour);
  FillRect({std::max(right - thickness, left), top, right, bottom}, colour);
}

void Canvas::DrawLine(Point from, Point to, double thickness, Colour colour) {
  const double reach = thickness / 2 + 0.5, dx = to.x - from.x, dy = to.y - from.y;
  const double squared_length = std::max(dx * dx + dy * dy, 1e-12);
  const Rect area =
      Clipped({Floor(std::min(from.x, to.x) - reach), Floor(std::min(from.y, to.y) - reach),
               Ceil(std::max(from.x, to.x) + reach), Ceil(std::max(from.y, to.y) + reach)});
  for (int y = area.top; y < area.bottom; ++y) {
    for (int x = area.left; x < area.right; ++x) {
      const double u = x + 0.5 - from.x, v = y + 0.5 - from.y;
      const double along = std::clamp((u * dx + v * dy) / squared_length, 0.0, 1.0);
      const double coverage = reach - std::hypot(u - along * dx, v - along * dy);
      if (coverage > 0) Blend(x, y, colour, Floor(255 * std::min(coverage, 1.0)));
    }
  }
}

void Canvas::DrawText(std::string_view text, int left, int top, const TextStyle& style) {
  const int last_row = top + MeasureText(text, style).height - 1;
  int pen = 0;
  for (const Glyph* glyph : GlyphsOf(text, style.size)) {
    for (int i = 0; i < std::ssize(glyph->coverage); ++i) {
      const int along = pen + glyph->left + i % glyph->width;
      const int across = Ascent(style.size) - glyph->top + i / glyph->width;
      Blend(left + (style.upward ? across : along), style.upward ? last_row - along : top + across,
            style.colour, glyph->coverage[i]);
    }
    pen += glyph->advance;
  }
}

Rect Canvas::Clipped(const Rect& rect) const {
  return {std::max(rect.left, 0), std::max(rect.top, 0), std::min(rect.right, image_.width()),
          std::min(rect.bottom, image_.height())};
}

void Canvas::Blend(int x, int y, Colour colour, int opacity) {
  if (x < 0 || y < 0 || x >= image_.width() || y >= image_.height()) return;
  uint8_t* channel = image_.row(y) + 3 * x;
  for (const int value : {colour.red, colour.green, colour.blue}) {
    *channel = static_cast<uint8_t>((value * opacity + *channel * (255 - opacity) + 127) / 255);
    ++channel;
  }
}

}  // namespace libreyolo
