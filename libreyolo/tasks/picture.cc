#include "libreyolo/tasks/picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/font.h"
#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/pose/keypoints.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {

namespace {

constexpr float kLeastShownKeypoint = 0.25f;

Colour Mixed(Colour a, Colour b, double share) {
  const auto mix = [&](double from, double to) {
    return static_cast<uint8_t>(std::lround(std::lerp(from, to, std::clamp(share, 0.0, 1.0))));
  };
  return {mix(a.red, b.red), mix(a.green, b.green), mix(a.blue, b.blue)};
}

class Painter {
 public:
  Painter(const Results& results, Image& image)
      : results_(results),
        image_(image),
        canvas_(image),
        thickness_(std::max(std::min(image.width(), image.height()) / 250, 2)),
        style_{std::max(7 * thickness_, 14)} {}

  // What belongs to a detection, under its box.
  void Shapes(size_t i) {
    const Detection& found = results_.detections[i];
    const Colour colour = PaletteColour(found.class_id);
    if (!results_.masks.empty())
      ForEachPixel(results_.masks[i],
                   [&](int x, int y) { Set(x, y, Mixed(At(x, y), colour, 0.45)); });
    if (!results_.keypoints.empty()) Skeleton(results_.keypoints[i]);
    if (!results_.rotated_boxes.empty())
      Outline(CornersOf(results_.rotated_boxes[i]), Label(found.class_id, found.confidence),
              colour);
    if (results_.gazes.empty()) return;
    const auto [pitch, yaw] = results_.gazes[i];
    const Point centre = {(found.box.x1 + found.box.x2) / 2, (found.box.y1 + found.box.y2) / 2};
    const double reach = std::min(found.box.width(), found.box.height()) * 0.6;
    const Point tip = {centre.x - reach * std::sin(yaw) * std::cos(pitch),
                       centre.y - reach * std::sin(pitch)};
    canvas_.DrawLine(centre, tip, thickness_, PaletteColour(1));
    Dot(tip, PaletteColour(1));
  }

  void Points() {
    for (const Spot& spot : results_.points) Dot({spot.x, spot.y}, PaletteColour(spot.class_id));
  }

  void TextLines() {
    for (const TextLine& line : results_.text_lines)
      Outline(line.corners, FontCovers(line.text) ? line.text : "", PaletteColour(0));
  }

  void Likeliest() {
    for (int row = 0; const int id : libreyolo::Likeliest(results_.probabilities, 5))
      Legend(row++, Label(id, results_.probabilities[id]), kWhite);
  }

  void ClassMap() {
    std::map<int, int64_t> areas;
    Recolour([&](int64_t i, Colour old) {
      ++areas[results_.class_map.values[i]];
      return Mixed(old, PaletteColour(results_.class_map.values[i]), 0.55);
    });
    for (int row = 0; const auto& [id, area] : areas) {
      if (50 * area >= std::ssize(results_.class_map.values))
        Legend(row++, NameOf(id), PaletteColour(id));
    }
  }

  // Each segment has a colour of its own, a pale rim, and its name at its middle pixel.
  void Segments() {
    const std::vector<int32_t>& ids = results_.segment_map.values;
    const int64_t width = image_.width();
    std::map<int, std::vector<int64_t>> pixels;
    Recolour([&](int64_t i, Colour old) {
      if (ids[i] == 0) return old;
      pixels[ids[i]].push_back(i);
      const bool rim =
          (i % width > 0 && ids[i - 1] != ids[i]) || (i >= width && ids[i - width] != ids[i]);
      return rim ? kWhite : Mixed(old, PaletteColour(ids[i]), 0.5);
    });
    for (const Segment& segment : results_.segments) {
      const std::vector<int64_t>& own = pixels[segment.id];
      if (own.empty()) continue;
      const int64_t row = own[own.size() / 2] / width * width;
      const auto first = std::ranges::lower_bound(own, row),
                 last = std::ranges::lower_bound(own, row + width);
      Tag(NameOf(segment.class_id), static_cast<int>(first[(last - first) / 2] - row),
          static_cast<int>(row / width), PaletteColour(segment.id));
    }
  }

  void Map() {
    const std::vector<float>& values = results_.map.values;
    const std::string_view task = results_.task;
    const auto range = std::ranges::minmax(values);
    Recolour([&](int64_t i, Colour old) -> Colour {
      if (task == "edge") return Mixed(kWhite, kBlack, values[i]);
      if (task == "matte") {  // Over a chequerboard.
        const bool dark = (i / image_.width() / 16 + i % image_.width() / 16) % 2;
        return Mixed(dark ? Colour{200, 200, 200} : kWhite, old, values[i]);
      }
      if (task == "normal") {
        const auto byte = [&](int axis) {
          return Mixed(kBlack, kWhite, values[3 * i + axis] / 2 + 0.5).red;
        };
        return {byte(0), byte(1), byte(2)};
      }
      static constexpr Colour kFarToNear[] = {
          {8, 8, 48}, {90, 20, 120}, {200, 60, 90}, {250, 150, 40}, {252, 250, 190}};
      const double place = 3.999 * (values[i] - range.min) / std::max(range.max - range.min, 1e-9f);
      const int step = static_cast<int>(place);
      return Mixed(kFarToNear[step], kFarToNear[step + 1], place - step);
    });
  }

 private:
  Colour At(int x, int y) const {
    const uint8_t* pixel = &image_.row(y)[3 * x];
    return {pixel[0], pixel[1], pixel[2]};
  }
  void Set(int x, int y, Colour colour) {
    std::ranges::copy(std::array{colour.red, colour.green, colour.blue}, &image_.row(y)[3 * x]);
  }

  void Recolour(absl::FunctionRef<Colour(int64_t pixel, Colour old)> colour) {
    for (int y = 0; y < image_.height(); ++y) {
      for (int x = 0; x < image_.width(); ++x)
        Set(x, y, colour(int64_t{y} * image_.width() + x, At(x, y)));
    }
  }

  std::string NameOf(int id) const {
    return FontCovers((*results_.names)[id]) ? (*results_.names)[id] : absl::StrCat("class ", id);
  }
  std::string Label(int id, float confidence) const {
    return absl::StrFormat("%s %.2f", NameOf(id), confidence);
  }

  void Tag(const std::string& text, int left, int top, Colour colour) {
    const ImageSize size = MeasureText(text, style_);
    left = std::max(std::min(left, image_.width() - size.width - 2 * thickness_), 0);
    canvas_.FillRect({left, top, left + size.width + 2 * thickness_, top + size.height}, colour);
    canvas_.DrawText(text, left + thickness_, top, {style_.size, InkOn(colour)});
  }
  void Legend(int row, const std::string& text, Colour colour) {
    Tag(text, thickness_, thickness_ + row * MeasureText(text, style_).height, colour);
  }

  void Dot(Point at, Colour colour) {
    canvas_.DrawLine(at, at, 4.5 * thickness_, kWhite);
    canvas_.DrawLine(at, at, 3.5 * thickness_, colour);
  }

  void Outline(const Corners& corners, const std::string& text, Colour colour) {
    for (int i = 0; i < 4; ++i)
      canvas_.DrawLine(corners[i], corners[(i + 1) % 4], thickness_, colour);
    const Rect bounds = RectAround(BoundsOf(corners));
    if (!text.empty())
      Tag(text, bounds.left, std::max(bounds.top - MeasureText(text, style_).height, 0), colour);
  }

  void Skeleton(const std::vector<Keypoint>& joints) {
    for (const auto& [from, to] : Limbs(joints.size())) {
      if (std::min(joints[from].confidence, joints[to].confidence) < kLeastShownKeypoint) continue;
      canvas_.DrawLine({joints[from].x, joints[from].y}, {joints[to].x, joints[to].y}, thickness_,
                       PaletteColour(to));
    }
    for (int i = 0; i < std::ssize(joints); ++i) {
      if (joints[i].confidence >= kLeastShownKeypoint)
        Dot({joints[i].x, joints[i].y}, PaletteColour(i));
    }
  }

  const Results& results_;
  Image& image_;
  Canvas canvas_;
  const int thickness_;
  const TextStyle style_;
};

}  // namespace

void DrawResults(const Results& results, Image& image, std::span<const int64_t> track_ids) {
  if (const PixelMap<uint8_t>& restored = results.restored; !restored.empty()) {
    image = Image::CopyOf({restored.values.data(), restored.size.width, restored.size.height});
    return;
  }
  Painter painter(results, image);
  if (!results.map.empty()) painter.Map();
  if (!results.class_map.empty()) painter.ClassMap();
  if (!results.segment_map.empty()) painter.Segments();
  for (size_t i = results.detections.size(); i-- > 0;) painter.Shapes(i);
  if (results.rotated_boxes.empty()) DrawDetections(results, image, track_ids);
  painter.Points();
  painter.TextLines();
  painter.Likeliest();
}

}  // namespace libreyolo
