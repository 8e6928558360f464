#include "libreyolo/tracker.h"

#include <cmath>
#include <sstream>
#include <vector>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;

Detection At(float x, float confidence = 0.9f) { return {{x, 0, x + 40, 40}, confidence}; }

std::vector<int64_t> Ids(Tracker& tracker, const std::vector<Detection>& detections) {
  std::vector<int64_t> ids;
  for (const Track& track : tracker.Update(detections)) ids.push_back(track.id);
  return ids;
}

TEST(Tracker, FollowsObjectsThatCrossOutOfSight) {
  Tracker tracker = Tracker::Create().value();
  for (float x = 0; x <= 400; x += 10) {
    if (std::abs(x - 200) <= 30) {
      EXPECT_THAT(Ids(tracker, {}), ElementsAre());
    } else {
      EXPECT_THAT(Ids(tracker, {At(x), At(400 - x)}), ElementsAre(1, 2)) << x;
    }
  }
}

TEST(Tracker, DoubtfulDetectionsKeepUpTracksButStartNone) {
  Tracker tracker = Tracker::Create().value();
  EXPECT_THAT(Ids(tracker, {At(0), At(100, 0.15f)}), ElementsAre(1));
  EXPECT_THAT(Ids(tracker, {At(100, 0.15f), At(2, 0.15f)}), ElementsAre(1));
  EXPECT_THAT(Ids(tracker, {At(4, 0.05f)}), ElementsAre());
}

TEST(Tracker, ForgetsATrackAfterItsBuffer) {
  for (const int gap : {3, 4}) {
    Tracker tracker = Tracker::Create({.track_buffer = 3}).value();
    Ids(tracker, {At(0)});
    for (int i = 0; i < gap; ++i) Ids(tracker, {});
    EXPECT_THAT(Ids(tracker, {At(0)}), ElementsAre(gap == 3 ? 1 : 2));
  }
}

TEST(Tracker, WithstandsBadInput) {
  EXPECT_THAT(Tracker::Create({.match_thresh = NAN}), FailsWith("match_thresh"));
  EXPECT_THAT(Tracker::Create({.track_high_thresh = 0.05}), FailsWith("track_low_thresh"));
  Tracker tracker = Tracker::Create().value();
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(
        Ids(tracker, {At(NAN), At(0, NAN), {{5, 5, 5, 5}, 1}, {{0, 0, INFINITY, 9}, 1}, At(0)}),
        ElementsAre(1));
  }
}

TEST(Tracker, GivesPythonsIds) {
  SKIP_WITHOUT_ORACLE();
  const ProcessResult python =
      RunProcess({OraclePython(), "-I", "libreyolo/tasks/track/oracle_tracks.py"});
  ASSERT_EQ(python.exit_code, 0) << python.err;
  std::istringstream in(python.out);
  int scenes = 0, frames = 0;
  for (TrackerOptions options; in >> options.track_buffer >> options.minimum_consecutive_frames >>
                               options.fuse_score >> frames;
       ++scenes) {
    Tracker tracker = Tracker::Create(options).value();
    for (int frame = 0, count = 0; frame < frames && in >> count; ++frame) {
      std::vector<Detection> detections(count);
      std::vector<int64_t> want(count), got(count);
      for (int i = 0; i < count; ++i) {
        auto& [box, confidence, index] = detections[i];
        in >> box.x1 >> box.y1 >> box.x2 >> box.y2 >> confidence >> want[i];
        index = i;
      }
      for (const Track& track : tracker.Update(detections))
        got[track.detection.class_id] = track.id;
      ASSERT_EQ(got, want) << "scene " << scenes << ", frame " << frame;
    }
  }
  EXPECT_EQ(scenes, 10);
}

}  // namespace
}  // namespace libreyolo
