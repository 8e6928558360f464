#include "libreyolo/eval/score.h"

#include <sstream>

#include "libreyolo/eval/random_set.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

DetectionMetrics Scored(const std::vector<ScoredImage>& images, size_t classes = 1) {
  ThreadPool pool(2);
  return Score(images, std::vector<std::string>(classes), 100, pool);
}

void ExpectStatistics(const RandomSet& set, const std::string& printed) {
  std::istringstream stream(printed);
  for (const auto& [name, value] : CocoStatistics(Scored(set.images, set.names.size()))) {
    double want = 0;
    ASSERT_TRUE(stream >> want);
    EXPECT_NEAR(value, want, 1e-9) << name;
  }
}

TEST(Score, ADuplicateOfTheFirstDetectionIsAMiss) {
  const Box first = {0, 0, 10, 10}, second = {20, 0, 30, 10};
  const DetectionMetrics metrics =
      Scored({{nullptr,
               {{0, 0, 0, 10, 10, 100}, {0, 20, 0, 10, 10, 100}},
               {{first, 0.9f}, {first, 0.8f}, {second, 0.7f}, {second, 0.1f}}}});
  EXPECT_DOUBLE_EQ(metrics.map50_95, (51 + 50 * 2 / 3.0) / 101);
  EXPECT_DOUBLE_EQ(metrics.ar1, 0.5);
  EXPECT_EQ(metrics.map_large, -1);
  EXPECT_DOUBLE_EQ(metrics.best.precision, 2 / 3.0);
  EXPECT_EQ(metrics.best.recall, 1);
  EXPECT_EQ(metrics.best.confidence, 0.7f);
}

TEST(Score, IsDefinedWithoutObjectsOrDetections) {
  EXPECT_EQ(Scored({{nullptr, {}, {{{0, 0, 1, 1}, 0.5f}}}}).map50, -1);
  EXPECT_EQ(Scored({{nullptr, {{0, 0, 0, 10, 10, 100}}}}).map50, 0);
  EXPECT_EQ(Scored({}).best.f1, 0);
}

TEST(Score, GivesWhatPycocotoolsPrintedForASeededSet) {
  ExpectStatistics(
      RandomSet(1, 30, 3, 40),
      "0.06871562532132888 0.12875253312124774 0.06394308684629357 0.04194624439819547 "
      "0.07474057927158094 0.1688738715469877 0.050491839928459646 0.34528280795886424 "
      "0.4388329979879275 0.16010101010101013 0.4538166214995483 0.5728571428571427");
}

TEST(Score, EqualsPycocotoolsOnSeededSets) {
  SKIP_WITHOUT_ORACLE();
  for (unsigned seed = 1; seed <= 12; ++seed) {
    const RandomSet set(seed, 30, 2 + static_cast<int>(seed % 4), seed % 2 ? 40 : 300);
    const std::filesystem::path folder = NewTempDir();
    set.Write(folder);
    const ProcessResult peer = RunProcess({OraclePython(), "libreyolo/eval/peer_score.py",
                                           folder / "truth.json", folder / "predictions.json"});
    ASSERT_EQ(peer.exit_code, 0) << peer.err;
    std::cout << seed << ": " << peer.out;
    ExpectStatistics(set, peer.out);
  }
}

}  // namespace
}  // namespace libreyolo
