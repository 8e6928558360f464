#include "libreyolo/counter.h"

#include <cmath>
#include <vector>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;

// Moves one object of 40 by 40 pixels along `path`, at a point a second, in a frame of 400 by 200.
std::vector<std::string_view> Walk(Counter& counter, const std::vector<Point>& path, int64_t id = 1,
                                   int class_id = 0) {
  std::vector<std::string_view> kinds;
  for (double seconds = 0; const Point point : path) {
    const auto x = static_cast<float>(point.x), y = static_cast<float>(point.y);
    const TrackedObject object = {.id = id,
                                  .detection = {{x - 20, y - 20, x + 20, y + 20}},
                                  .track_class = class_id,
                                  .last_seconds = seconds++};
    for (const CountEvent& event : counter.Update({.visible = {object}}, {200, 400}))
      kinds.push_back(NameOf(event.kind));
  }
  return kinds;
}

TEST(Counter, CountsEachDirectionAndClassBetweenTheLinesEnds) {
  for (const std::vector<Point>& ends :
       {std::vector<Point>{{100, 100}, {300, 100}}, {{0.25, 0.5}, {0.75, 0.5}}}) {
    Counter counter = Counter::Create({{"line", ends}}).value();
    EXPECT_THAT(Walk(counter, {{200, 50}, {200, 100}, {200, 150}, {200, 60}}, 1, 7),
                ElementsAre("forward", "backward"));
    EXPECT_THAT(Walk(counter, {{50, 50}, {50, 150}, {200, 150}, {200, 50}}, 2, 8),
                ElementsAre("backward"));
    EXPECT_THAT(Walk(counter, {{0, 0}, {400, 200}}, 3, 8), ElementsAre("forward"));
    const RegionCount& count = counter.counts()[0];
    EXPECT_THAT((std::vector{count.all.forward, count.all.backward, count.by_class.at(7).forward}),
                ElementsAre(2, 2, 1));
  }
}

TEST(Counter, CountsAnObjectThatJittersOnce) {
  Counter counter = Counter::Create({{"line", {{0, 100}, {400, 100}}},
                                     {"zone", {{0, 100}, {400, 100}, {400, 200}, {0, 200}}}})
                        .value();
  std::vector<Point> path = {{200, 50}};
  for (int i = 0; i < 20; ++i) path.push_back({200, i % 2 ? 95.0 : 105.0});
  EXPECT_THAT(Walk(counter, path, 1), ElementsAre("forward", "enter"));
  EXPECT_THAT(Walk(counter, {{200, 150}}, 1), ElementsAre());
  EXPECT_THAT(Walk(counter, path, 2), ElementsAre("forward", "enter"));
  EXPECT_THAT(Walk(counter, {{200, 50}}, 2), ElementsAre("backward", "leave"));
}

TEST(Counter, KnowsWhoIsInAZoneAndForHowLong) {
  // An L, whose corner at the top right is outside.
  Counter counter =
      Counter::Create({{"zone", {{0, 0}, {100, 0}, {100, 100}, {200, 100}, {200, 200}, {0, 200}}}})
          .value();
  EXPECT_THAT(Walk(counter, {{150, 50}, {50, 50}, {50, 150}, {150, 150}, {300, 150}}, 1),
              ElementsAre("enter", "leave"));
  EXPECT_THAT(Walk(counter, std::vector<Point>(6, {50, 50}), 2), ElementsAre("enter"));
  const Tally& tally = counter.counts()[0].all;
  EXPECT_THAT((std::vector<double>{1.0 * tally.entered, 1.0 * tally.occupancy, tally.dwell_seconds,
                                   tally.longest_dwell_seconds}),
              ElementsAre(2, 1, 7, 5));
  EXPECT_EQ(counter.Update({.ended = {{.id = 2}}}, {200, 400}).at(0).dwell_seconds, 5);
  EXPECT_EQ(tally.occupancy, 0);
}

TEST(Counter, NamesABadRegion) {
  EXPECT_THAT(Counter::Create({{"door", {{1, 1}}}}), FailsWith("door: it has 1 point"));
  EXPECT_THAT(Counter::Create({{"door", {{5, 5}, {5, 5}}}}), FailsWith("the same"));
  EXPECT_THAT(Counter::Create({{"door", {{0, 0}, {5, 5}, {9, 9}}}}), FailsWith("no area"));
  EXPECT_THAT(Counter::Create({{"door", {{0, NAN}, {5, 5}}}}), FailsWith("not pixels"));
  EXPECT_THAT(Counter::Create({{"a", {{0, 0}, {5, 5}}}, {"a", {{0, 0}, {5, 6}}}}),
              FailsWith("Rename"));
}

}  // namespace

}  // namespace libreyolo
