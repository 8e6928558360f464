#include "libreyolo/tracker.h"

#include <cmath>
#include <numeric>
#include <sstream>
#include <vector>

#include "libreyolo/options/tracker_keys.h"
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

TEST(Tracker, UsesTheTimeBetweenFrames) {
  for (const char* algorithm : {"bytetrack", "botsort", "ocsort"}) {
    for (const bool timed : {true, false}) {
      Tracker tracker =
          Tracker::Create({.min_hits = 0, .tracker = algorithm, .step_seconds = 0.1}).value();
      TrackUpdate last;
      for (const int frame : {0, 1, 2, 3, 4, 5, 6, 7, 16, 17}) {
        const std::vector<Detection> seen = {At(8.0f * frame)};
        last = tracker.Advance({seen, timed ? std::optional(50 + 0.1 * frame) : std::nullopt});
      }
      EXPECT_EQ(last.visible.at(0).id, timed ? 1 : 2) << algorithm;
      if (timed) {
        EXPECT_EQ(last.visible[0].age, 17);
        EXPECT_EQ(tracker.Advance({.seconds = 1e300}).ended.size(), 1u);
      }
    }
  }
}

TEST(Tracker, VotesOnTheClassAndTellsOfIndicesAndEnds) {
  Tracker tracker = Tracker::Create({.track_buffer = 1}).value();
  TrackedObject object;
  for (const auto& [class_id, confidence] :
       {std::pair(4, 0.5f), {2, 0.9f}, {2, 0.9f}, {4, 0.95f}}) {
    const std::vector<Detection> seen = {At(NAN), {At(0).box, confidence, class_id}};
    object = tracker.Advance({seen}).visible.at(0);
  }
  EXPECT_THAT((std::vector<int64_t>{object.track_class, object.detection.class_id, object.index,
                                    object.sightings}),
              ElementsAre(2, 4, 1, 4));
  EXPECT_TRUE(tracker.Advance({}).ended.empty());
  EXPECT_EQ(tracker.Advance({}).ended.at(0).id, 1);
  EXPECT_THAT(Ids(tracker, {At(0)}), ElementsAre(2));
  EXPECT_EQ(tracker.EndAll().ended.at(0).id, 2);
  EXPECT_THAT(Ids(tracker, {At(0)}), ElementsAre(3));
}

TEST(Tracker, KeepsEveryIdInACrowd) {
  for (const char* algorithm : {"bytetrack", "botsort", "ocsort"}) {
    Tracker tracker = Tracker::Create({.tracker = algorithm}).value();
    for (int frame = 0; frame < 6; ++frame) {
      std::vector<Detection> row;
      for (int i = 0; i < 2000; ++i) row.push_back(At(15.0f * i + 2.0f * frame));
      std::vector<int64_t> want(row.size());
      std::iota(want.begin(), want.end(), 1);
      ASSERT_EQ(Ids(tracker, row), want) << algorithm << ", frame " << frame;
    }
  }
}

TrackerOptions OptionsIn(const std::string& line) {
  TrackerOptions options;
  std::istringstream words(line);
  for (std::string name; words >> name;)
    std::visit([&](auto member) { words >> options.*member; },
               std::ranges::find(TrackerKeys(), name, &TrackerKey::name)->member);
  return options;
}

TEST(Tracker, GivesPythonsIds) {
  SKIP_WITHOUT_ORACLE();
  const ProcessResult python = RunProcess(
      {OraclePython(), "-I", "libreyolo/tasks/track/oracle_tracks.py", NewTempDir(), SharedDir()});
  ASSERT_EQ(python.exit_code, 0) << python.err;
  std::istringstream in(python.out);
  int scenes = 0, frames = 0;
  for (std::string settings; std::getline(in >> std::ws, settings) >> frames; ++scenes) {
    Tracker tracker = Tracker::Create(OptionsIn(settings)).value();
    int wrong_frames = 0;
    std::string file;
    for (int frame = 0, count = 0; frame < frames && in >> file >> count; ++frame) {
      std::vector<Detection> detections(count);
      std::vector<int64_t> want(count), got(count);
      for (int i = 0; i < count; ++i) {
        auto& [box, confidence, class_id] = detections[i];
        in >> box.x1 >> box.y1 >> box.x2 >> box.y2 >> confidence >> want[i];
      }
      const Image image = file == "-" ? Image() : ReadImage(file).value();
      for (const TrackedObject& object :
           tracker.Advance({.detections = detections, .image = image}).visible)
        got[object.index] = object.id;
      if (got != want && wrong_frames++ == 0) {
        EXPECT_EQ(got, want) << "scene " << scenes << " (" << settings << "), frame " << frame;
      }
    }
  }
  EXPECT_EQ(scenes, SharedDir().empty() ? 30 : 33);
}

}  // namespace
}  // namespace libreyolo
