// Small cases that are worked out from the definitions. tools/parity/metrics.py compares with
// Python.
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/eval/items.h"
#include "libreyolo/eval/maps.h"
#include "libreyolo/eval/overlaps.h"
#include "libreyolo/eval/panoptic.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::eval {

namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::Pair;

auto Has(const char* name, double value) { return Contains(Pair(name, DoubleNear(value, 1e-5))); }

NamedMetrics Of(void (*accumulate)(const Map&, const Map&, MetricState&),
                NamedMetrics (*finish)(const MetricState&), const Map& found, const Map& label) {
  MetricState sums;
  accumulate(found, label, sums);
  return finish(sums);
}

Map Row(std::vector<float> values, int channels = 1) {
  return {{1, static_cast<int>(values.size()) / channels}, channels, std::move(values)};
}

TEST(Semantic, AveragesOverTheClassesThatOccur) {
  const NamedMetrics metrics =
      Of(AccumulateSemantic, SemanticMetrics, Row({0, 0, 3, 3, 1}), Row({0, 3, 3, 3, NAN}));
  EXPECT_THAT(metrics, Has("mIoU", (1.0 / 2 + 2.0 / 3) / 2));
  EXPECT_THAT(metrics, Has("pixel_accuracy", 0.75));
}

TEST(Depth, ForgivesAScaleAndAShift) {
  EXPECT_THAT(Of(AccumulateDepth, DepthMetrics, Row({13, 9, 7, 99}), Row({1, 2, 4, 0})),
              Has("abs_rel", 0));
  // A flat guess is moved to the median, 2.
  EXPECT_THAT(Of(AccumulateDepth, DepthMetrics, Row({5, 5, 5}), Row({1, 2, 4})),
              Has("abs_rel", (1 + 0 + 0.5) / 3));
}

TEST(Normals, AreComparedByAngle) {
  const NamedMetrics metrics =
      Of(AccumulateNormals, NormalMetrics, Row({1, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 0}, 3),
         Row({2, 0, 0, 1, 0, 0, 0, 0, -1, 0, 0, 0}, 3));
  EXPECT_THAT(metrics, Has("mean_angular_error", 75));
  EXPECT_THAT(metrics, Has("median_angular_error", 45));
}

TEST(Restore, AnErrorOfATenthIs20Decibels) {
  EXPECT_THAT(
      Of(AccumulateRestored, RestoreMetrics, Row({0.1f, 0.5f, 0.9f}, 3), Row({0, 0.6f, 1}, 3)),
      Has("PSNR", 20));
}

TEST(Matte, IsScoredByItsMeanWhereThereIsNoObject) {
  EXPECT_THAT(Of(AccumulateMatte, MatteMetrics, Row({0.5f, 0}), Row({0, 0})),
              Has("Smeasure", 0.75));
  EXPECT_THAT(Of(AccumulateMatte, MatteMetrics, Row({1, 0, 1, 0, 1, 0}), Row({1, 0, 1, 0, 1, 0})),
              Has("Smeasure", 1));
}

TEST(Edges, AStrongPixelGivesUpALabelThatAWeakOneNeeds) {
  Map found = Row(std::vector<float>(300)), label = found;  // The reach is 2.25 pixels.
  found.values[12] = 0.9f;
  found.values[8] = 0.5f;
  label.values[10] = label.values[14] = 1;
  EXPECT_THAT(Of(AccumulateEdges, EdgeMetrics, found, label), Has("ODS", 1));
  label.values[14] = 0;
  label.values[15] = 1;
  EXPECT_THAT(Of(AccumulateEdges, EdgeMetrics, found, label),
              Has("ODS", 2.0 / 3));  // Without the weak one.
}

TEST(Points, HitWithinAHundredthOfTheImage) {
  MetricState sums;
  const Label labels[] = {{0, 99, 99, 2, 2}, {0, 499, 499, 2, 2}};
  AccumulatePoints({.original_size = {1000, 1000}, .points = {{103, 104, 0.9f}, {511, 500, 0.8f}}},
                   labels, sums);
  EXPECT_THAT(PointMetrics(sums), Has("f1", 0.5));
  EXPECT_THAT(PointMetrics(sums), Has("MLE", 0.005));
}

TEST(Text, IsComparedInOneWidthAndWithoutSpaces) {
  const auto line = [](double y, const char* text) {
    return TextLine{{{{0, y}, {9, y}, {9, y + 1}, {0, y + 1}}}, text};
  };
  const TextLine found[] = {line(0, "Ａ 1"), line(2, "字x"), line(4, "?")},
                 labels[] = {line(0, "A1"), line(2, "字y"), line(4, "###")};
  MetricState sums;
  AccumulateText(found, labels, sums);
  EXPECT_THAT(TextMetrics(sums), Has("e2e_f1", 0.5));
  EXPECT_THAT(TextMetrics(sums), Has("rec_1-NED", 0.75));
}

TEST(Panoptic, ForgivesCrowdsAndUnlabelledPixels) {
  const PanopticLabel label = {.parts = {{7, {0, false}}, {8, {0, true}}, {9, {1, false}}}};
  // A hit of 3 in 4 pixels, a segment on a crowd, and half of the stuff, which is too little.
  const Results results = {.segment_map = {{1, 9}, 1, {1, 1, 1, 0, 1, 2, 2, 3, 0}},
                           .segments = {{1, 0}, {2, 0}, {3, 1}}};
  MetricState sums;
  AccumulatePanoptic(results, {{1, 9}, 1, {7, 7, 7, 7, 0, 8, 8, 9, 9}}, label, {true, false, true},
                     sums);
  const NamedMetrics metrics = PanopticMetrics(sums);
  EXPECT_THAT(metrics, Has("PQ_things", 0.75));
  EXPECT_THAT(metrics, Has("PQ_stuff", 0));
  EXPECT_THAT(metrics, Has("PQ", 0.375));
  EXPECT_THAT(metrics, Has("RQ", 0.5));
}

TEST(Masks, AreScoredByTheirPixelsNotTheirBoxes) {
  const Results results = {.original_size = {10, 10},
                           .detections = {{{0, 0, 10, 10}, 0.9f}},
                           .task = "segment",
                           .masks = {{{10, 10}, {0, 62, 38}}}};
  const auto square = std::make_shared<LabelDetail>(
      LabelDetail{.polygons = {{{0, 0}, {10, 0}, {10, 10}, {0, 10}}}});
  ScoredImage image = {nullptr, {{0, 0, 0, 10, 10, 100, false, square}}, results.detections};
  ASSERT_OK(MeasureOverlaps(results, {}, image));
  ThreadPool pool(1);
  const std::string names[] = {"thing"};
  EXPECT_NEAR(Score({&image, 1}, names, 100, pool, Matching::kMasks).map50_95, 0.3,
              1e-9);  // 0.5 to 0.6.
  EXPECT_NEAR(Score({&image, 1}, names, 100, pool).map50_95, 1, 1e-9);
}

}  // namespace

}  // namespace libreyolo::eval
