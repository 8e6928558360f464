// Each task's distance must notice a fault in each of its fields.
#include "libreyolo/tasks/tasks.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using enum TaskId;

constexpr ImageSize kImage = {100, 100};
constexpr Difference kNearlyNone = {1, 0.02, 0.02};

// It has a value in every field, so it serves for any task.
Results Example(TaskId task) {
  Results results = {
      .original_size = kImage,
      .detections = {{{10, 10, 50, 90}, 0.9f, 0}, {{60, 20, 90, 40}, 0.8f, 1}},
      .task = NameOf(task),
      .masks = {{kImage, {1000, 3000, 6000}}, {kImage, {6000, 2000, 2000}}},
      .keypoints = {{{20, 20, 0.9f}, {40, 80, 0.8f}}, {{70, 25, 0.7f}, {80, 35, 0.6f}}},
      .rotated_boxes = {{30, 50, 80, 20, 1.2f}, {75, 30, 30, 10, 0.3f}},
      .gazes = {{0.4f, -0.6f}, {-0.2f, 0.9f}},
      .probabilities = {0.7f, 0.2f, 0.1f},
      .points = {{30, 40, 0.9f, 0}, {70, 10, 0.8f, 1}},
      .text_lines = {{{{{5, 5}, {60, 5}, {60, 20}, {5, 20}}}, "exit", 0.9f, 0.8f}},
      .class_map = {{2, 2}, 1, {0, 0, 1, 2}},
      .map = {{2, 2}, 1, {0.1f, 0.9f, 0.3f, 0.6f}},
      .restored = {{1, 2}, 3, {10, 200, 90, 40, 250, 0}},
      .segment_map = {{2, 2}, 1, {1, 1, 2, 0}},
      .segments = {{1, 0, 0.9f}, {2, 1, 0.85f}},
      .embedding = {0.6f, 0.8f}};
  return results;
}

struct Fault {
  const char* what;
  std::vector<TaskId> tasks;
  std::function<void(Results&)> plant;
};

// Plants a fault in every item of a list.
template <class Item, class Change>
std::function<void(Results&)> InEach(std::vector<Item> Results::* list, Change change) {
  return [=](Results& results) { std::ranges::for_each(results.*list, change); };
}

std::vector<Fault> Faults() {
  const std::vector<TaskId> with_boxes = {kDetect, kSegment, kPose, kObb, kGaze};
  const auto for_keypoints = [](auto change) {
    return InEach(&Results::keypoints,
                  [=](std::vector<Keypoint>& body) { std::ranges::for_each(body, change); });
  };
  return {
      {"boxes moved by 20 px", with_boxes,
       InEach(&Results::detections,
              [](Detection& d) {
                d.box.x1 += 20;
                d.box.x2 += 20;
              })},
      {"halved scores", with_boxes,
       InEach(&Results::detections, [](Detection& d) { d.confidence /= 2; })},
      {"other classes", with_boxes,
       InEach(&Results::detections, [](Detection& d) { d.class_id += 2; })},
      {"boxes of NaN", with_boxes,
       InEach(&Results::detections, [](Detection& d) { d.box = {NAN, NAN, NAN, NAN}; })},
      {"no objects", with_boxes, [](Results& r) { r.detections.clear(); }},
      {"inverted masks",
       {kSegment},
       InEach(&Results::masks, [](Mask& mask) { mask.runs.insert(mask.runs.begin(), 0); })},
      {"zeroed keypoints", {kPose}, for_keypoints([](Keypoint& point) { point.x = point.y = 0; })},
      {"turned boxes",
       {kObb},
       InEach(&Results::rotated_boxes, [](RotatedBox& box) { box.angle = -box.angle; })},
      {"swapped angles",
       {kGaze},
       InEach(&Results::gazes, [](Gaze& gaze) { std::swap(gaze.pitch, gaze.yaw); })},
      {"moved points", {kPoint}, InEach(&Results::points, [](Spot& spot) { spot.x += 20; })},
      {"other text", {kOcr}, [](Results& r) { r.text_lines[0].text = "exist"; }},
      {"constant probabilities",
       {kClassify},
       InEach(&Results::probabilities, [](float& p) { p = 1.0f / 3; })},
      {"an orthogonal embedding", {kEmbed}, [](Results& r) { r.embedding = {0.8f, -0.6f}; }},
      {"a constant class map", {kSemantic}, [](Results& r) { r.class_map.values = {0, 0, 0, 0}; }},
      {"swapped segments", {kPanoptic}, [](Results& r) { r.segment_map.values = {2, 2, 1, 0}; }},
      {"a constant map",
       {kDepth, kNormal, kEdge, kMatte},
       [](Results& r) { r.map.values.assign(4, 0.475f); }},
      {"a grey image", {kRestore}, [](Results& r) { r.restored.values.assign(6, 98); }}};
}

TEST(Tasks, TheDistanceNoticesEveryPlantedFault) {
  std::set<TaskId> tried;
  for (const auto& [what, tasks, plant] : Faults()) {
    for (const TaskId id : tasks) {
      SCOPED_TRACE(::testing::Message() << NameOf(id) << " with " << what);
      Results wrong = Example(id);
      plant(wrong);
      ASSERT_OK_AND_ASSIGN(const Distance distance, TaskOf(id).distance(Example(id), wrong));
      EXPECT_LT(distance.similarity, 0.7);
      EXPECT_EQ(distance.ShareWithin(kNearlyNone), 0);
      tried.insert(id);
    }
  }
  EXPECT_EQ(tried.size(), Tasks().size());
}

TEST(Tasks, EqualResultsHaveNoDistanceInAnyOrder) {
  for (const Task* task : Tasks()) {
    SCOPED_TRACE(NameOf(task->id));
    Results reordered = Example(task->id);
    const auto reverse = [](auto&... lists) { (std::ranges::reverse(lists), ...); };
    reverse(reordered.detections, reordered.masks, reordered.keypoints, reordered.rotated_boxes,
            reordered.gazes, reordered.points, reordered.segments);
    ASSERT_OK_AND_ASSIGN(const Distance distance, task->distance(Example(task->id), reordered));
    EXPECT_EQ(distance.similarity, 1);
    EXPECT_TRUE(distance.Largest().Within({}));
  }
}

TEST(Tasks, AnEmptyOrConstantResultProvesNothing) {
  const Results flat = {.probabilities = {0.5f, 0.5f},
                        .class_map = {{1, 2}, 1, {3, 3}},
                        .map = {{1, 2}, 1, {1, 1}},
                        .restored = {{1, 1}, 3, {255, 255, 255}}};
  for (const Task* task : Tasks())
    EXPECT_TRUE(absl::IsFailedPrecondition(task->distance(flat, flat).status()))
        << NameOf(task->id);
}

TEST(Tasks, AnEmbeddingsSimilarityIsTheCosine) {
  Results other = Example(kEmbed);
  other.embedding = {1, 0};
  EXPECT_NEAR(TaskOf(kEmbed).distance(Example(kEmbed), other)->similarity, 0.6, 1e-6);
}

}  // namespace
}  // namespace libreyolo
