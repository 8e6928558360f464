// Our detections against Python LibreYOLO's.
#include <cstdlib>

#include "libreyolo/base/files.h"
#include "libreyolo/testing/testing.h"
#include "tools/parity/cases.h"
#include "tools/parity/expected.h"

namespace libreyolo::parity {
namespace {

namespace fs = std::filesystem;

Expected ReadExpected(const fs::path& path) {
  return ParseExpected(ReadFile(path, 1 << 24).value());
}

fs::path Photos() { return SharedDir() / "data/coco_val/val2017"; }

TEST(Agreement, NoticesEachKindOfDifference) {
  const Detection one = {{10, 10, 20, 20}, 0.5f, 1};
  const auto holds = [&](const std::vector<Detection>& got) {
    Agreement agreement({0.15f, 0.001f, 1});
    agreement.Add({one}, {one}, 0.25);
    agreement.Add(got, {one}, 0.25);
    return agreement.Holds();
  };
  EXPECT_TRUE(holds({{{10.1f, 10, 20, 20}, 0.5005f, 1}}));
  EXPECT_FALSE(holds({}));
  EXPECT_FALSE(holds({one, one}));
  EXPECT_FALSE(holds({{{10, 10, 20, 20.2f}, 0.5f, 1}}));
  EXPECT_FALSE(holds({{one.box, 0.502f, 1}}));
  EXPECT_FALSE(holds({{one.box, 0.5f, 2}}));
}

class RealWeights : public ::testing::TestWithParam<std::string> {};

TEST_P(RealWeights, GivePythonsDetectionsOnAllPhotos) {
  SKIP_WITHOUT_SHARED();
  ExpectAgreement(SharedDir() / "data/weights" / (GetParam() + ".pt"),
                  {ReadExpected(SharedDir() / "data/expected" / (GetParam() + ".predict.json"))},
                  Photos());
}

INSTANTIATE_TEST_SUITE_P(, RealWeights,
                         ::testing::Values("LibreYOLOXn", "LibreDEIMv2atto", "LibreDEIMv2femto"),
                         [](const auto& test) { return test.param; });

class Seeded : public ::testing::TestWithParam<Case> {
 protected:
  ~Seeded() override { fs::remove_all(folder_); }

  const fs::path folder_ = NewTempDir();
};

TEST_P(Seeded, GivesTheRecordedDetections) {
  if (!GetParam().smallest) {
    SKIP_UNLESS_SLOW();
  }
  ASSERT_OK(WriteRecordedInputs(GetParam(), folder_));
  ExpectAgreement(folder_ / "model.pt",
                  {ReadExpected("tools/parity/recorded/" + GetParam().name() + ".json")}, folder_);
}

// Python makes the checkpoint, at full size and with BatchNorm calibrated on photos.
TEST_P(Seeded, MatchesTheOracle) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_ORACLE();
  const char* kept = std::getenv("LIBREYOLO_ORACLE_CACHE");
  const fs::path stem = (kept ? kept : folder_) / GetParam().name();
  const fs::path checkpoint = stem.string() + ".pt";
  const fs::path scripts = SharedDir() / "reference";
  if (!fs::exists(checkpoint)) {
    const ProcessResult made =
        RunProcess({OraclePython(), scripts / "make_checkpoint.py", GetParam().family,
                    GetParam().size, "--out", checkpoint});
    if (made.err.find("not finite") != std::string::npos)
      GTEST_SKIP() << "Python cannot seed this size";
    ASSERT_EQ(made.exit_code, 0) << made.err;
  }
  std::vector<Expected> answers;
  for (const bool swaps_ties : {false, true}) {
    if (swaps_ties && GetParam().family != "rfdetr") break;
    const fs::path expected = stem.string() + (swaps_ties ? ".swapped.json" : ".json");
    if (!fs::exists(expected)) {
      std::vector<std::string> command = {
          OraclePython(), scripts / "expected.py", checkpoint, Photos() / "000000000139.jpg",
          Photos() / "000000000802.jpg", "--conf",
          // An untrained softmax over 92 classes gives no score near the usual threshold.
          GetParam().family == "detr" ? "0.02" : "0.25"};
      if (swaps_ties) command.insert(command.begin() + 1, "tools/parity/swap_ties.py");
      const ProcessResult run = RunProcess(command);
      ASSERT_EQ(run.exit_code, 0) << run.err;
      ASSERT_OK(WriteFile(expected, run.out));
    }
    answers.push_back(ReadExpected(expected));
  }
  ExpectAgreement(checkpoint, answers, Photos());
}

INSTANTIATE_TEST_SUITE_P(, Seeded, ::testing::ValuesIn(AllCases()),
                         [](const auto& test) { return test.param.name(); });

}  // namespace
}  // namespace libreyolo::parity
