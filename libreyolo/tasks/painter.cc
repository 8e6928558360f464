#include "libreyolo/tasks/painter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace libreyolo {

Colour Blend(Colour a, Colour b, double share) {
  const auto mix = [&](double from, double to) {
    return static_cast<uint8_t>(std::lround(std::lerp(from, to, std::clamp(share, 0.0, 1.0))));
  };
  return {mix(a.red, b.red), mix(a.green, b.green), mix(a.blue, b.blue)};
}

Painter::Painter(const Results& results, Image& image, std::span<const int64_t> track_ids,
                 const DrawStyle& style)
    : results_(results),
      image_(image),
      track_ids_(track_ids),
      wanted_(style),
      canvas_(image),
      placer_(image.size(), style),
      thickness_(style.line_width > 0 ? style.line_width
                                      : std::max(std::min(image.width(), image.height()) / 250, 2)),
      style_{std::max(7 * thickness_, 14)} {}

std::string Painter::ClassName(int class_id) const {
  const std::string& name = (*results_.names)[class_id];
  return FontCovers(name) ? name : absl::StrCat("class ", class_id);
}

std::string Painter::Label(int class_id, float confidence) const {
  return wanted_.show_conf ? absl::StrFormat("%s %.2f", ClassName(class_id), confidence)
                           : ClassName(class_id);
}

void Painter::Boxes() { DrawDetections(results_, image_, track_ids_, wanted_); }

void Painter::RotatedBoxes() {
  const std::vector<LabelledBox> labelled = LabelDetections(results_, track_ids_, wanted_);
  for (size_t i = 0; i < labelled.size(); ++i)
    Outline(CornersOf(results_.rotated_boxes[i]), labelled[i].label, labelled[i].colour);
}

void Painter::Line(Point from, Point to, Colour colour) {
  canvas_.DrawLine(from, to, thickness_, colour);
}

void Painter::Dot(Point at, Colour colour) {
  canvas_.DrawLine(at, at, 4.5 * thickness_, kWhite);
  canvas_.DrawLine(at, at, 3.5 * thickness_, colour);
}

void Painter::Outline(const Corners& corners, const std::string& text, Colour colour) {
  for (int i = 0; i < 4; ++i) Line(corners[i], corners[(i + 1) % 4], colour);
  if (text.empty() || !wanted_.show_labels) return;
  if (const std::optional<Rect> place = placer_.Place(text, RectAround(BoundsOf(corners))))
    placer_.Draw(text, *place, colour, canvas_);
}

void Painter::Tag(const std::string& text, int left, int top, Colour colour) {
  if (!wanted_.show_labels) return;
  const ImageSize size = MeasureText(text, style_);
  left = std::max(std::min(left, image_.width() - size.width - 2 * thickness_), 0);
  canvas_.FillRect({left, top, left + size.width + 2 * thickness_, top + size.height}, colour);
  canvas_.DrawText(text, left + thickness_, top, {style_.size, InkOn(colour)});
}

void Painter::Legend(int row, const std::string& text, Colour colour) {
  Tag(text, thickness_, thickness_ + row * MeasureText(text, style_).height, colour);
}

void Painter::BlendPixel(int x, int y, Colour colour, double share) {
  Set(x, y, Blend(At(x, y), colour, share));
}

void Painter::Recolour(absl::FunctionRef<Colour(int64_t pixel, Colour old)> colour) {
  for (int y = 0; y < image_.height(); ++y) {
    for (int x = 0; x < image_.width(); ++x)
      Set(x, y, colour(int64_t{y} * image_.width() + x, At(x, y)));
  }
}

Colour Painter::At(int x, int y) const {
  const uint8_t* pixel = &image_.row(y)[3 * x];
  return {pixel[0], pixel[1], pixel[2]};
}

void Painter::Set(int x, int y, Colour colour) {
  std::ranges::copy(std::array{colour.red, colour.green, colour.blue}, &image_.row(y)[3 * x]);
}

}  // namespace libreyolo
