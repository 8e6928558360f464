#include "libreyolo/tasks/detect/merge_tiles.h"

#include <algorithm>

#include "libreyolo/tasks/detect/tiles.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

// What a perfect detector gives: each tile sees its part of each object.
std::vector<Box> SeenThroughTiles(const std::vector<Box>& objects, ImageSize size, double overlap) {
  const std::vector<Rect> tiles = TilesOf(size, {100, overlap});
  std::vector<Results> parts(tiles.size());
  for (size_t i = 0; i < tiles.size(); ++i) {
    const auto x = static_cast<float>(tiles[i].left), y = static_cast<float>(tiles[i].top);
    for (const Box& box : objects) {
      const Box part = {std::max(box.x1 - x, 0.0f), std::max(box.y1 - y, 0.0f),
                        std::min(box.x2 - x, 100.0f), std::min(box.y2 - y, 100.0f)};
      if (part.width() > 0 && part.height() > 0) parts[i].detections.push_back({part, 0.9f});
    }
  }
  std::vector<Box> boxes;
  for (const Detection& found : MergeTiles(tiles, parts, size, {.max_det = 1000}))
    boxes.push_back(found.box);
  return boxes;
}

TEST(MergeTiles, GivesEachObjectOnceWhereverTheSeamsCutIt) {
  for (const double overlap : {0.0, 0.2, 0.5}) {
    for (const float side : {12.0f, 45.0f, 130.0f}) {
      for (int step = 0; step < 20; ++step) {
        const auto at = static_cast<float>(3 + 7 * step);
        const std::vector<Box> objects = {{at, at / 2, at + side, at / 2 + side},
                                          {at, 215, at + side, 240}};
        EXPECT_THAT(SeenThroughTiles(objects, {300, 300}, overlap),
                    ::testing::UnorderedElementsAreArray(objects))
            << overlap << " " << side << " " << at;
      }
    }
  }
}

}  // namespace
}  // namespace libreyolo
