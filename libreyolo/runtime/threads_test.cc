#include <thread>

#include "libreyolo/model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

// The shared model starts cold, so the threads also race to pack weights and to make and drop
// plans.
TEST(Model, FourThreadsGetTheSerialAnswers) {
  constexpr int kThreads = 4, kSizes = 6;
  for (const SeededModel& seeded :
       {SeededModel{"yolox", {"n", 3}}, SeededModel{"yolo9", {"t", 3}}}) {
    const std::filesystem::path path = WriteTemporary(SeededCheckpoint(seeded));
    ASSERT_OK_AND_ASSIGN(const Model serial, Model::Load(path, {.threads = 1}));
    ASSERT_OK_AND_ASSIGN(const Model shared, Model::Load(path, {.threads = 3}));
    const auto detect = [](const Model& model, int job) {
      const PredictOptions options = {.conf = 0.05,
                                      .imgsz = {{32 + job % 2 * 32, 32 + job / 2 * 32}}};
      return model.Predict(SeededImage({50, 70}, job), options).value().detections;
    };
    std::vector<std::vector<Detection>> want;
    for (int job = 0; job < kSizes; ++job) {
      want.push_back(detect(serial, job));
      ASSERT_FALSE(want.back().empty());
    }
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < kSizes; ++i) {
          const int job = (thread / 2 + i) % kSizes;
          EXPECT_EQ(detect(shared, job), want[job]);
        }
      });
    }
  }
}

}  // namespace
}  // namespace libreyolo
