#include "libreyolo/image/canvas.h"

#include <algorithm>
#include <functional>
#include <string>

#include "libreyolo/image/font.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

// What `draw` leaves on white, with a character for each pixel: black, grey or white.
std::string Sketch(ImageSize size, const std::function<void(Canvas&)>& draw) {
  Image image(size);
  Canvas canvas(image);
  canvas.Fill(kWhite);
  draw(canvas);
  std::string sketch;
  for (const uint8_t* red = image.row(0); red != image.row(size.height); red += 3) {
    sketch += *red == 0 ? '#' : *red == 255 ? '.' : '+';
  }
  return sketch;
}

TEST(Canvas, CutsShapesOffAtTheEdges) {
  EXPECT_EQ(Sketch({4, 4}, [](Canvas& canvas) { canvas.StrokeRect({-5, 1, 3, 4}, 1, kBlack); }),
            "....###...#.###.");
  EXPECT_EQ(
      Sketch({5, 2}, [](Canvas& canvas) { canvas.DrawLine({-9, 2.5}, {1e12, 2.5}, 2, kBlack); }),
      "..++##++..");
}

TEST(Canvas, TextStaysInItsMeasureAndTurnsUpward) {
  constexpr std::string_view kText = "Café gy";
  const ImageSize size = MeasureText(kText, {});
  const auto ink = [](const std::string& sketch) {
    return sketch.size() - std::ranges::count(sketch, '.');
  };
  const std::string level = Sketch(size, [&](Canvas& canvas) { canvas.DrawText(kText, 0, 0, {}); });
  EXPECT_GT(ink(level), 100u);
  EXPECT_EQ(ink(level),
            ink(Sketch({99, 99}, [&](Canvas& canvas) { canvas.DrawText(kText, 9, 9, {}); })));

  const std::string upward = Sketch(MeasureText(kText, {.upward = true}), [&](Canvas& canvas) {
    canvas.DrawText(kText, 0, 0, {.upward = true});
  });
  std::string turned;
  for (int x = size.width - 1; x >= 0; --x) {
    for (int y = 0; y < size.height; ++y) turned += level[y * size.width + x];
  }
  EXPECT_EQ(upward, turned);
}

TEST(FontCovers, KnowsItsScripts) {
  EXPECT_TRUE(FontCovers("café кошка"));
  EXPECT_FALSE(FontCovers("사람"));
}

}  // namespace
}  // namespace libreyolo
