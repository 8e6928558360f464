// Drawing detections on their image.
#ifndef LIBREYOLO_TASKS_DETECT_DRAW_H_
#define LIBREYOLO_TASKS_DETECT_DRAW_H_

#include <cstdint>
#include <span>
#include <string>

#include "libreyolo/base/results.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

struct LabelledBox {
  Box box;
  std::string label;
  Colour colour;
};

// Lines and text grow with the image. Labels stay inside it, and the first is drawn on top.
void DrawBoxes(std::span<const LabelledBox> boxes, Image& image);

// Labels each box with its class and confidence, in its class's colour. Given a track id for each
// detection, shows that too, and colours by it.
void DrawDetections(const Results& results, Image& image, std::span<const int64_t> track_ids = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_DRAW_H_
