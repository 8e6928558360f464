#include <thread>

#include "libreyolo/base/cpu.h"
#include "libreyolo/model.h"
#include "libreyolo/runtime/session_cache.h"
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

int ThreadsOfProcess() {
  return static_cast<int>(
      std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

TEST(Model, TenModelsUnderEightCallersUseOnePoolAndBoundedMemory) {
  constexpr int kModels = 10, kCallers = 8;
  const int threads = std::max(DefaultThreadCount(), 3);
  const std::filesystem::path path = WriteTemporary(SeededCheckpoint({.imgsz = {32, 32}}));
  const Image image = SeededImage({50, 70});
  std::thread([] {}).join();  // A sanitizer starts a thread of its own with the first.
  const int threads_before = ThreadsOfProcess();
  std::vector<Model> models;
  std::vector<Detection> want;
  for (int i = 0; i < kModels; ++i) {
    models.push_back(Model::Load(path, {.threads = threads}).value());
    want = models.back().Predict(image, {.conf = 0.05}).value().detections;
  }
  ASSERT_FALSE(want.empty());
  const int64_t one_session_each = SessionCache::TotalBytes();
  const int64_t budget = one_session_each * 12 / 10;
  SessionCache::SetBudget(budget);
  {
    std::vector<std::jthread> callers;
    for (int caller = 0; caller < kCallers; ++caller) {
      callers.emplace_back([&] {
        for (const Model& model : models) {
          EXPECT_EQ(model.Predict(image, {.conf = 0.05}).value().detections, want);
          EXPECT_LE(SessionCache::TotalBytes(), budget);
          EXPECT_LE(ThreadsOfProcess(), threads_before + kCallers + threads);
        }
      });
    }
  }
  models.clear();
  EXPECT_EQ(SessionCache::TotalBytes(), 0);
}

}  // namespace
}  // namespace libreyolo
