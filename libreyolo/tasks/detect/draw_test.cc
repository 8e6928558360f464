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

TEST(LabelPlacer, KeepsLabelsApartOrLeavesThemOut) {
  const Rect reserved = {50, 0, 200, 50};
  LabelPlacer placer({200, 300}, {.reserved = {reserved}});
  std::vector<Rect> taken = {reserved};
  for (int i = 0; i < 40; ++i) {
    const std::optional<Rect> place = placer.Place("giraffe 0.50", {50 + i, 50, 150, 150 + i});
    EXPECT_TRUE(place || i >= 4);
    if (!place) continue;
    for (const Rect& other : taken)
      EXPECT_TRUE(place->left >= other.right || place->right <= other.left ||
                  place->top >= other.bottom || place->bottom <= other.top);
    taken.push_back(*place);
  }
  EXPECT_LT(taken.size(), 40u);
}

TEST(Pixelate, HidesDetailInsideTheBoxAlone) {
  Image image({60, 60});
  for (int y = 0; y < 60; ++y) std::fill_n(image.row(y), 180, y % 2 * 200);
  Pixelate({-5, 12, 30, 48}, image);
  for (int y = 12; y < 47; ++y) EXPECT_NEAR(image.row(y)[3 * 29], 100, 20);
  EXPECT_EQ(image.row(11)[0], 200);
  EXPECT_EQ(image.row(13)[3 * 30], 200);
}

}  // namespace
}  // namespace libreyolo
