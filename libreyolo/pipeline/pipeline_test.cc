// Reading several live sources, and the file that names them.
#include "libreyolo/base/files.h"
#include "libreyolo/pipeline/cameras.h"
#include "libreyolo/pipeline/frame_queue.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::ElementsAre;

TEST(FrameQueue, GivesEachLiveSourcesNewestFrameInTurn) {
  const Source sources[3];
  FrameQueue queue(1);
  std::vector<int64_t> turns(3);
  for (int64_t tick = 0; tick < 300; ++tick) {
    // The first source is five times as fast as the others.
    for (const int i : {0, 0, 1, 0, 0, 2, 0}) queue.Replace({.source = &sources[i], .index = tick});
    const Frame frame = std::move(queue.Pop(1)[0]);
    EXPECT_EQ(frame.index, tick);
    ++turns[frame.source - sources];
  }
  EXPECT_THAT(turns, ElementsAre(100, 100, 100));
  queue.Push({.index = 7});  // It does not wait for them.
  EXPECT_EQ(queue.Pop(9).size(), 3u);
}

TEST(Sources, ShowNoPasswordInANameOrAnError) {
  for (const std::string url :
       {"rtsp://me:s3cret@cam/live", "rtsp://me:s3cret@#,x@cam:554/", "rtsp://me:s3cret/x@cam/live",
        "rtsp://cam/live?p=s3cret", "rtsp://cam/user=me&password=s3cret&channel=1.sdp",
        "rtsp://cam/user=me_password=s3cret_channel=1", "http://cam/video.cgi?user=me&PWD=s3cret",
        "ftp://me:s3cret@cam/a"}) {
    const absl::StatusOr<Sources> sources = FindSources({&url, 1});
    const std::string shown = sources.ok()
                                  ? DisplayName(sources->items[0].location) + sources->items[0].stem
                                  : sources.status().ToString();
    EXPECT_THAT(shown, ::testing::Not(::testing::HasSubstr("s3cret")));
  }
  EXPECT_EQ(DisplayName("http://[::1]:80/a.cgi?size=2&token=x&fps=3"),
            "http://[::1]:80/a.cgi?size=2&token=***&fps=3");
}

absl::StatusOr<Cameras> CamerasIn(std::string_view text) {
  const std::filesystem::path file = NewTempDir() / "site.yaml";
  EXPECT_OK(WriteFile(file, text));
  return ReadCameras(file);
}

TEST(ReadCameras, TakesNumbersInAnyOfTheirForms) {
  for (const std::string numbers :
       {"[1, 2, 3, 4]", "[[1, 2], [3, 4]]", "1,2,3,4", "[(1, 2), (3, 4)]"}) {
    ASSERT_OK_AND_ASSIGN(
        const Cameras all,
        CamerasIn("cameras:\r\n  101:\r\n    source: 0\r\n    lines: \r\n      door: " + numbers +
                  "\r\n  idle:\r\n"));
    ASSERT_EQ(all.cameras.size(), 2u);
    const Camera& camera = all.cameras[0];
    EXPECT_THAT((std::vector{camera.name, camera.source, camera.regions.at(0).name}),
                ElementsAre("101", "0", "door"));
    EXPECT_EQ(camera.regions[0].points.at(1).x, 3);
  }
}

TEST(ReadCameras, NamesTheLineOfAMistake) {
  for (const auto& [text, cause] :
       {std::pair("\nline: {a: [1, 2, 3, 4]}", "site.yaml: line 2: the file has no key 'line'"),
        {"lines:\n  a: [1, 2, 3]", "line 2: a: it has 3 numbers"},
        {"zones: {a: [1, 2, 3, 4]}", "three or more"},
        {"lines: {a: [1, 2, x, 4]}", "'x' is no number"},
        {"lines: {a: {x: 1}}", "no number"},
        {"lines: [[1, 2, 3, 4]]", "must be a map"},
        {"cameras: {a: , a: }", "twice"},
        {"cameras: {a: {source: [b]}}", "one path"},
        {"cameras: {a: b}", "must be a map"},
        {"cameras: [", "not valid YAML"},
        {"words", "must be a map"},
        {"", "empty"}}) {
    EXPECT_THAT(CamerasIn(text), FailsWith(cause)) << text;
  }
}

}  // namespace

}  // namespace libreyolo
