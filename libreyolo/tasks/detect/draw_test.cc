#include "libreyolo/tasks/detect/draw.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

constexpr Colour kBackground = {7, 7, 7};

std::vector<uint8_t> Drawn(const Box& box, const std::string& name) {
  Image image({.height = 100, .width = 200});
  Canvas(image).Fill(kBackground);
  DrawDetections(
      {image.size(), {{box, 0.5, 0}}, std::make_shared<std::vector<std::string>>(1, name)}, image);
  return {image.row(0), image.row(image.height())};
}

TEST(DrawDetections, OutlinesTheBoxAndKeepsItsLabelInTheImage) {
  const std::vector<uint8_t> middle = Drawn({50, 50, 60, 90}, "giraffe");
  const auto red_at = [&](int x, int y) { return middle[3 * (200 * y + x)]; };
  EXPECT_EQ(red_at(50, 70), PaletteColour(0).red);
  EXPECT_EQ(red_at(55, 70), kBackground.red);
  EXPECT_EQ(red_at(49, 70), kBackground.red);

  const int ink = InkOn(PaletteColour(0)).red;
  EXPECT_GT(std::ranges::count(middle, ink), 0);
  EXPECT_EQ(std::ranges::count(Drawn({190, 0, 200, 40}, "giraffe"), ink),
            std::ranges::count(middle, ink));
}

TEST(DrawDetections, ShowsTheIdOfAClassThatTheFontCannotSpell) {
  EXPECT_TRUE(Drawn({50, 50, 60, 90}, "사람") == Drawn({50, 50, 60, 90}, "class 0"));
}

}  // namespace
}  // namespace libreyolo
