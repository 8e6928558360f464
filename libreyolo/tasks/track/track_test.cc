
#include <cmath>
#include <random>

#include "libreyolo/tasks/track/assignment.h"
#include "libreyolo/tasks/track/camera_motion.h"
#include "libreyolo/tasks/track/matching.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

std::vector<Box> RandomBoxes(std::mt19937& random, int count) {
  std::uniform_real_distribution<float> place(0, 300), side(-3, 70);
  std::vector<Box> boxes;
  for (int i = 0; i < count; ++i) {
    const float x = place(random), y = place(random);
    boxes.push_back({x, y, x + side(random), y + side(random)});
  }
  return boxes;
}

TEST(Matching, GainsAsMuchAsTheDenseAssignment) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const int rows = random() % 70, columns = random() % 70;
    const std::vector<Box> a = RandomBoxes(random, rows), b = RandomBoxes(random, columns);
    std::vector<double> costs;
    for (const Box& one : a) {
      for (const Box& other : b)
        costs.push_back(IsProperBox(one) && IsProperBox(other) ? -ExactIou(one, other) : 0);
    }
    const std::vector<Pairing> pairs = OverlappingPairs(a, b);
    EXPECT_EQ(std::ssize(pairs),
              std::ranges::count_if(costs, [](double cost) { return cost < 0; }));
    double want = 0, got = 0;
    const std::vector<int> column_of = CheapestAssignment(costs, rows, columns);
    for (int row = 0; row < rows; ++row)
      want -= column_of[row] == kUnassigned ? 0 : costs[row * columns + column_of[row]];
    std::vector<int> uses(columns);
    for (const Pairing& pair : BestPairings(pairs, rows, columns)) {
      got += pair.gain;
      EXPECT_EQ(++uses[pair.column], 1);
    }
    EXPECT_NEAR(got, want, 1e-9) << trial;
  }
}

// Waves of many lengths, seen through `to_scene`. A sixth of the frame moves by `object_shift` too.
Image WavyScene(const Affine& to_scene, double object_shift) {
  Image image({240, 320});
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const Point at = to_scene({x + (x < 110 && y < 120 ? object_shift : 0), 1.0 * y});
      double value = 128;
      for (int wave = 1; wave <= 8; ++wave)
        value += 15 * std::sin((at.x * std::cos(2.4 * wave) + at.y * std::sin(2.4 * wave)) * 0.02 *
                                   std::pow(1.5, wave) +
                               wave);
      std::fill_n(image.row(y) + 3 * x, 3, static_cast<uint8_t>(value));
    }
  }
  return image;
}

TEST(CameraMotion, FindsAPanATurnAndAZoomBehindAMovingObject) {
  const double cosine = 1.02 * std::cos(0.03), sine = 1.02 * std::sin(0.03);
  const Affine want = {{cosine, -sine, sine, cosine}, {14, -9}};
  CameraMotion camera(2);
  EXPECT_EQ(camera.To(WavyScene(want, 0)).shift.x, 0);
  const Affine got = camera.To(WavyScene({}, 16));
  for (const Point point : {Point{0, 0}, {320, 240}}) {
    EXPECT_NEAR(got(point).x, want(point).x, 1);
    EXPECT_NEAR(got(point).y, want(point).y, 1);
  }
}

TEST(CameraMotion, StandsStillOnPlainOrTinyFrames) {
  const std::vector<uint8_t> grey(10000, 80);
  CameraMotion camera(2);
  for (const int side : {100, 100, 1, 1, 3, 3})
    EXPECT_EQ(camera.To({grey.data(), side, side, PixelFormat::kGrey}).shift.x, 0);
}

}  // namespace

}  // namespace libreyolo
