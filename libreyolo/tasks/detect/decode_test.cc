#include "libreyolo/tasks/detect/decode.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/common/cpu_features.h"
#include "libreyolo/tasks/detect/row_maxima.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using Detections = std::vector<Detection>;

// Rows of two classes.
absl::StatusOr<Detections> Decode(RowLayout layout, const std::vector<float>& rows,
                                  const PredictOptions& options = {},
                                  const Placement& placement = {}) {
  const int stride = layout == RowLayout::kCorners ? 6 : 7;
  return DecodeDetections({layout, rows.data(), static_cast<int>(rows.size()) / stride, stride, 2},
                          placement, {.height = 100, .width = 200}, options);
}

Detections DecodeCorners(const std::vector<float>& rows, const PredictOptions& options = {}) {
  return Decode(RowLayout::kCorners, rows, options).value();
}

TEST(DecodeDetections, TakesTheBestClassTimesObjectness) {
  const std::vector<float> row = {20, 30, 10, 20, 0.5, 0.75, 1};
  EXPECT_EQ(*Decode(RowLayout::kCentreSizeObjectness, row),
            (Detections{{{15, 20, 25, 40}, 0.5, 1}}));
  EXPECT_EQ(*Decode(RowLayout::kCentreSizeObjectness, row, {.classes = {0}}), Detections{});
}

TEST(DecodeDetections, TakesEveryClassAboveTheThresholdFromCorners) {
  const std::vector<float> row = {1, 2, 3, 4, 0.5, 0.75};
  const Detection weak = {{1, 2, 3, 4}, 0.5, 0}, strong = {{1, 2, 3, 4}, 0.75, 1};
  EXPECT_EQ(DecodeCorners(row), (Detections{strong, weak}));
  EXPECT_EQ(DecodeCorners(row, {.conf = 0.5}), Detections{strong});
  EXPECT_EQ(DecodeCorners(row, {.conf = 1}), Detections{});
  EXPECT_EQ(DecodeCorners(row, {.max_det = 1}), Detections{strong});
  EXPECT_EQ(DecodeCorners(row, {.agnostic_nms = true}), Detections{strong});
  EXPECT_EQ(DecodeCorners(row, {.classes = {0}, .max_det = 1}), Detections{weak});
}

TEST(DecodeDetections, UndoesThePlacementThenClipsAndDropsEmptyBoxes) {
  const std::vector<float> rows = {0, 0,  50,  8,  0.9, 0,  // All in the padding.
                                   5, 20, 500, 30, 0.8, 0};
  EXPECT_EQ(*Decode(RowLayout::kCorners, rows, {}, {0.5, 0.25, 10, 10}),
            (Detections{{{0, 40, 200, 80}, 0.8, 0}}));
}

TEST(DecodeDetections, SuppressesAfterClippingAndOnlyAboveTheIou) {
  EXPECT_EQ(DecodeCorners({0, 0, 10, 10, 0.9, 0, -90, 0, 10, 10, 0.8, 0}).size(), 1u);
  const std::vector<float> half_overlap = {0, 0, 10, 10, 0.9, 0, 0, 0, 10, 5, 0.8, 0};
  EXPECT_EQ(DecodeCorners(half_overlap, {.iou = 0.5}).size(), 2u);
  EXPECT_EQ(DecodeCorners(half_overlap, {.iou = 0.49}).size(), 1u);
}

TEST(DecodeDetections, BreaksTiesTowardTheLowestIndex) {
  std::vector<float> rows;
  for (float x = 0; x < 1; x += 0.125) rows.insert(rows.end(), {x, 0, 50, 50, 0.5, 0.5});
  EXPECT_EQ(DecodeCorners(rows), (Detections{{{0, 0, 50, 50}, 0.5, 0}, {{0, 0, 50, 50}, 0.5, 1}}));
  EXPECT_EQ(Decode(RowLayout::kCentreSizeObjectness, {9, 9, 2, 2, 1, 0.5, 0.5})->at(0).class_id, 0);
}

TEST(DecodeDetections, RefusesNaNInAnyColumn) {
  for (int column = 0; column < 7; ++column) {
    std::vector<float> row(7, 0);
    row[column] = NAN;
    EXPECT_THAT(Decode(RowLayout::kCentreSizeObjectness, row), FailsWith("NaN")) << column;
  }
}

TEST(RowMaxima, FindsMaximaAndNaNOnEveryInstructionSet) {
  std::mt19937 random(1);
  kernels::ForEachInstructionSet([&](std::string_view instruction_set) {
    for (int columns = 1; columns <= 81; ++columns) {
      SCOPED_TRACE(::testing::Message() << instruction_set << ", " << columns);
      const int stride = columns + 1;
      std::vector<float> rows(2 * stride, NAN), got(2), want(2);
      for (int i = 0; i < 2 * columns; ++i) {
        const float value = rows[i + i / columns] = std::generate_canonical<float, 24>(random);
        want[i / columns] = std::max(want[i / columns], value);
      }
      EXPECT_TRUE(RowMaxima(rows.data(), stride, columns, got));
      EXPECT_EQ(got, want);
      rows[random() % columns] = NAN;
      EXPECT_FALSE(RowMaxima(rows.data(), stride, columns, got));
    }
  });
}

}  // namespace
}  // namespace libreyolo
