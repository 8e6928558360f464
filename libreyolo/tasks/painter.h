// The marks that tasks draw their results with. Lines and text grow with the image.
#ifndef LIBREYOLO_TASKS_PAINTER_H_
#define LIBREYOLO_TASKS_PAINTER_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/font.h"
#include "libreyolo/image/image.h"
#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {

// `a` with a `share` of `b`, from 0 to 1.
Colour Blend(Colour a, Colour b, double share);

// Refers to its arguments, which must outlive it.
class Painter {
 public:
  Painter(const Results& results, Image& image, std::span<const int64_t> track_ids,
          const DrawStyle& style);

  Image& image() { return image_; }

  // The class's name, or its number if the font lacks the name's characters.
  std::string ClassName(int class_id) const;
  std::string Label(int class_id, float confidence) const;

  // Every detection's box and label.
  void Boxes();
  // The same for rotated boxes.
  void RotatedBoxes();
  void Line(Point from, Point to, Colour colour);
  void Dot(Point at, Colour colour);
  // A quadrilateral, with `text` by it unless that is empty.
  void Outline(const Corners& corners, const std::string& text, Colour colour);
  // Text on a filled rectangle, which stays inside the image's width.
  void Tag(const std::string& text, int left, int top, Colour colour);
  // A tag in a column at the top left.
  void Legend(int row, const std::string& text, Colour colour);

  void BlendPixel(int x, int y, Colour colour, double share);
  // Gives each pixel, counted row by row, a new colour.
  void Recolour(absl::FunctionRef<Colour(int64_t pixel, Colour old)> colour);

 private:
  Colour At(int x, int y) const;
  void Set(int x, int y, Colour colour);

  const Results& results_;
  Image& image_;
  const std::span<const int64_t> track_ids_;
  const DrawStyle& wanted_;
  Canvas canvas_;
  LabelPlacer placer_;
  const int thickness_;
  const TextStyle style_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_PAINTER_H_
