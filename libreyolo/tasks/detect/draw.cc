#include "libreyolo/tasks/detect/draw.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/image/font.h"

namespace libreyolo {

namespace {

// The mean side, unless the image is a strip.
int TypicalSide(ImageSize size) {
  return std::min((size.width + size.height) / 2, 2 * std::min(size.width, size.height));
}

bool RectsMeet(const Rect& a, const Rect& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

Colour MeanColour(const Image& image, const Rect& rect) {
  std::array<int64_t, 3> sums = {};
  for (int y = rect.top; y < rect.bottom; ++y) {
    for (int i = 3 * rect.left; i < 3 * rect.right; ++i) sums[i % 3] += image.row(y)[i];
  }
  const auto mean = [&](int channel) {
    return static_cast<uint8_t>(sums[channel] / (rect.right - rect.left) /
                                (rect.bottom - rect.top));
  };
  return {mean(0), mean(1), mean(2)};
}

}  // namespace

int DrawStyle::Thickness(ImageSize image) const {
  return line_width > 0 ? line_width : std::max(TypicalSide(image) / 300, 2);
}
int DrawStyle::TextSize(ImageSize image) const {
  return line_width > 0 ? std::max(7 * line_width, 10) : std::max(TypicalSide(image) / 40, 12);
}

LabelPlacer::LabelPlacer(ImageSize image, const DrawStyle& style)
    : image_(image),
      margin_(style.Thickness(image)),
      text_size_(style.TextSize(image)),
      taken_(style.reserved) {}

std::optional<Rect> LabelPlacer::Place(const std::string& text, const Rect& box) {
  const ImageSize size = MeasureText(text, {text_size_});
  const int width = size.width + 2 * margin_, height = size.height;
  for (const int wanted_left : {box.left, box.right - width}) {
    for (const int wanted_top : {box.top - height, box.top, box.bottom - height, box.bottom,
                                 box.top + height, box.top - 2 * height}) {
      const int left = std::max(std::min(wanted_left, image_.width - width), 0);
      const int top = std::max(std::min(wanted_top, image_.height - height), 0);
      const Rect place = {left, top, left + width, top + height};
      if (std::ranges::none_of(taken_, [&](const Rect& other) { return RectsMeet(place, other); }))
        return taken_.emplace_back(place);
    }
  }
  return std::nullopt;
}

void LabelPlacer::Draw(const std::string& text, const Rect& place, Colour colour,
                       Canvas& canvas) const {
  canvas.FillRect(place, colour);
  canvas.DrawText(text, place.left + margin_, place.top, {text_size_, InkOn(colour)});
}

void DrawBoxes(std::span<const LabelledBox> boxes, Image& image, const DrawStyle& style) {
  Canvas canvas(image);
  // All outlines come first, so that none crosses a label.
  for (auto item = boxes.rbegin(); item != boxes.rend(); ++item)
    canvas.StrokeRect(RectAround(item->box), style.Thickness(image.size()), item->colour);
  LabelPlacer placer(image.size(), style);
  for (const auto& [box, label, colour] : boxes) {
    if (label.empty()) continue;
    if (const std::optional<Rect> place = placer.Place(label, RectAround(box)))
      placer.Draw(label, *place, colour, canvas);
  }
}

std::vector<LabelledBox> LabelDetections(const Results& results, std::span<const int64_t> track_ids,
                                         const DrawStyle& style) {
  std::vector<LabelledBox> boxes;
  for (const Detection& detection : results.detections) {
    const std::string& name = results.name(detection);
    std::string label = FontCovers(name) ? name : absl::StrCat("class ", detection.class_id);
    if (style.show_conf) absl::StrAppendFormat(&label, " %.2f", detection.confidence);
    int64_t colour_index = detection.class_id;
    if (!track_ids.empty()) {
      colour_index = track_ids[boxes.size()];
      label = absl::StrCat("#", colour_index, " ", label);
    }
    boxes.push_back(
        {detection.box, style.show_labels ? std::move(label) : "", PaletteColour(colour_index)});
  }
  return boxes;
}

void DrawDetections(const Results& results, Image& image, std::span<const int64_t> track_ids,
                    const DrawStyle& style) {
  DrawBoxes(LabelDetections(results, track_ids, style), image, style);
}

void Pixelate(const Box& box, Image& image) {
  constexpr int kBlocks = 6, kLeastSide = 6;  // Too few for a face or a number plate to be read.
  const Rect whole = RectAround(box);
  const int right = std::min(whole.right, image.width()),
            bottom = std::min(whole.bottom, image.height());
  const int side = std::max(
      std::max(whole.right - whole.left, whole.bottom - whole.top) / kBlocks + 1, kLeastSide);
  for (int top = std::max(whole.top, 0); top < bottom; top += side) {
    for (int left = std::max(whole.left, 0); left < right; left += side) {
      const Rect block = {left, top, std::min(left + side, right), std::min(top + side, bottom)};
      Canvas(image).FillRect(block, MeanColour(image, block));
    }
  }
}

}  // namespace libreyolo
