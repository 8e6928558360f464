// Drawing rectangles, lines and text.
#ifndef LIBREYOLO_IMAGE_CANVAS_H_
#define LIBREYOLO_IMAGE_CANVAS_H_

#include <cstdint>
#include <string_view>

#include "libreyolo/image/image.h"

namespace libreyolo {

struct Colour {
  uint8_t red = 0, green = 0, blue = 0;
};

inline constexpr Colour kBlack = {0, 0, 0};
inline constexpr Colour kWhite = {255, 255, 255};

// A bright colour, unlike those of nearby indices.
Colour PaletteColour(int64_t index);
// Black or white, whichever reads better on `background`.
Colour InkOn(Colour background);

// The pixels from `left` and `top` up to, but not including, `right` and `bottom`.
struct Rect {
  int left = 0, top = 0, right = 0, bottom = 0;
};

// The pixels that `box` touches.
Rect RectAround(const Box& box);

struct TextStyle {
  int size = 14;  // Pixels to the em.
  Colour colour = kBlack;
  bool upward = false;  // Turned to read from bottom to top.
};

// The space that one line of UTF-8 takes.
ImageSize MeasureText(std::string_view text, const TextStyle& style);

// Draws on an image that it does not own. What falls outside the image is cut off.
class Canvas {
 public:
  explicit Canvas(Image& image) : image_(image) {}

  ImageSize size() const { return image_.size(); }

  void Fill(Colour colour);
  void FillRect(const Rect& rect, Colour colour);
  // The outline lies inside `rect`.
  void StrokeRect(const Rect& rect, int thickness, Colour colour);
  // Antialiased, with round ends. Requires finite points.
  void DrawLine(Point from, Point to, double thickness, Colour colour);
  // Fills the space that MeasureText gives, from `left` and `top`.
  void DrawText(std::string_view text, int left, int top, const TextStyle& style);

 private:
  Rect Clipped(const Rect& rect) const;
  void Blend(int x, int y, Colour colour, int opacity);

  Image& image_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_CANVAS_H_
