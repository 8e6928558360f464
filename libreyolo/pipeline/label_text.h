// A frame's results as the lines of a YOLO label file. docs/command.md has each task's columns.
#ifndef LIBREYOLO_PIPELINE_LABEL_TEXT_H_
#define LIBREYOLO_PIPELINE_LABEL_TEXT_H_

#include <string>
#include <vector>

#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

// A row holds one polygon, so each further part hangs on the first by a line without area.
std::vector<Point> OnePolygon(const Mask& mask);

// With `polygons`, a mask's outline takes the place of its box.
std::string LabelText(const Frame& frame, bool confidences, bool polygons);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_LABEL_TEXT_H_
