// Drawing detections on their image.
#ifndef LIBREYOLO_TASKS_DETECT_DRAW_H_
#define LIBREYOLO_TASKS_DETECT_DRAW_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

struct LabelledBox {
  Box box;
  std::string label;
  Colour colour;
};

struct DrawStyle {
  int line_width = 0;  // 0 lets lines and text grow with the image.
  bool show_labels = true;
  bool show_conf = true;
  std::vector<Rect> reserved;  // No label may cover these.

  int Thickness(ImageSize image) const;
  int TextSize(ImageSize image) const;
};

// Puts labels by their boxes, inside the image, so that none covers another.
class LabelPlacer {
 public:
  LabelPlacer(ImageSize image, const DrawStyle& style);

  // Nothing if all places near the box are taken.
  std::optional<Rect> Place(const std::string& text, const Rect& box);
  void Draw(const std::string& text, const Rect& place, Colour colour, Canvas& canvas) const;

 private:
  const ImageSize image_;
  const int margin_, text_size_;
  std::vector<Rect> taken_;
};

// The first boxes have the first choice of a place for their labels.
void DrawBoxes(std::span<const LabelledBox> boxes, Image& image, const DrawStyle& style = {});

// Labels each box with its class and confidence, in its class's colour. Given a track id for each
// detection, shows that too, and colours by it.
std::vector<LabelledBox> LabelDetections(const Results& results, std::span<const int64_t> track_ids,
                                         const DrawStyle& style);
void DrawDetections(const Results& results, Image& image, std::span<const int64_t> track_ids = {},
                    const DrawStyle& style = {});

// Replaces what the box holds with a few large blocks of its mean colours.
void Pixelate(const Box& box, Image& image);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_DRAW_H_
