#include "libreyolo/tasks/detect/draw.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/image/font.h"

namespace libreyolo {

void DrawBoxes(std::span<const LabelledBox> boxes, Image& image) {
  // By the mean side, unless the image is a strip.
  const int side =
      std::min((image.width() + image.height()) / 2, 2 * std::min(image.width(), image.height()));
  const int thickness = std::max(side / 300, 2), text_size = std::max(side / 40, 12);
  Canvas canvas(image);
  // All outlines come first, so that none crosses a label.
  for (auto item = boxes.rbegin(); item != boxes.rend(); ++item) {
    canvas.StrokeRect(RectAround(item->box), thickness, item->colour);
  }
  for (auto item = boxes.rbegin(); item != boxes.rend(); ++item) {
    if (item->label.empty()) continue;
    const TextStyle style = {text_size, InkOn(item->colour)};
    const ImageSize text = MeasureText(item->label, style);
    const Rect box = RectAround(item->box);
    const int width = text.width + 2 * thickness;
    const int left = std::max(std::min(box.left, image.width() - width), 0);
    const int top = box.top >= text.height ? box.top - text.height : std::max(box.top, 0);
    canvas.FillRect({left, top, left + width, top + text.height}, item->colour);
    canvas.DrawText(item->label, left + thickness, top, style);
  }
}

void DrawDetections(const Results& results, Image& image, std::span<const int64_t> track_ids) {
  std::vector<LabelledBox> boxes;
  for (const Detection& detection : results.detections) {
    const std::string& name = results.name(detection);
    std::string label = FontCovers(name) ? name : absl::StrCat("class ", detection.class_id);
    absl::StrAppendFormat(&label, " %.2f", detection.confidence);
    int64_t colour_index = detection.class_id;
    if (!track_ids.empty()) {
      colour_index = track_ids[boxes.size()];
      label = absl::StrCat("#", colour_index, " ", label);
    }
    boxes.push_back({detection.box, std::move(label), PaletteColour(colour_index)});
  }
  DrawBoxes(boxes, image);
}

}  // namespace libreyolo
