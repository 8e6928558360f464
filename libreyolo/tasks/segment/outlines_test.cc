#include "libreyolo/tasks/segment/outlines.h"

#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

std::vector<std::vector<double>> Numbers(const std::vector<Outline>& outlines) {
  std::vector<std::vector<double>> lists;
  for (const Outline& outline : outlines) {
    lists.emplace_back();
    for (const auto [x, y] : outline) lists.back().insert(lists.back().end(), {x, y});
  }
  return lists;
}

// The expected corners are those of OpenCV's findContours.
TEST(Outlines, AreOpenCvsWithTheLargestFirst) {
  const std::string_view picture =
      "#.....#"
      "..###.#"
      "..#.#.#"
      ".####..";
  PixelMap<int32_t> map = {{4, 7}};
  for (const char pixel : picture) map.values.push_back(pixel == '#');
  const std::vector<std::vector<double>> want = {
      {2, 1, 2, 2, 1, 3, 4, 3, 4, 1}, {0, 0}, {6, 0, 6, 2}};
  EXPECT_EQ(Numbers(OutlinesOf(MasksOfValues(map, 2)[1])), want);
  EXPECT_EQ(
      Numbers(OutlinesOf(PixelMap<uint8_t>{map.size, 1, {map.values.begin(), map.values.end()}})),
      want);
}

}  // namespace
}  // namespace libreyolo
