#include <atomic>
#include <cstdlib>

#include "libreyolo/model.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/testing.h"

namespace {
std::atomic<int> allocations = 0;
}

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void* operator new(size_t size, std::align_val_t alignment) {
  ++allocations;
  return std::aligned_alloc(static_cast<size_t>(alignment), size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace libreyolo {
namespace {

TEST(Model, AWarmPredictionAllocatesOnlyItsDetections) {
  const Image image = SeededImage({150, 220});
  for (const auto& [family, size] : {std::pair("yolox", "n"),
                                     {"yolo9", "t"},
                                     {"deimv2", "atto"},
                                     {"dfine", "n"},
                                     {"rfdetr", "n"}}) {
    // With more threads, one that has not yet met the largest layer would still grow its scratch.
    ASSERT_OK_AND_ASSIGN(
        const Model model,
        Model::Load(WriteTemporary(SeededCheckpoint({family, {size, 3}})), {.threads = 1}));
    const PredictOptions options = {.conf = 0.001};
    ASSERT_OK(model.Predict(image, options));
    const int before = allocations;
    const absl::StatusOr<Results> results = model.Predict(image, options);
    const int made = allocations - before;
    EXPECT_EQ(made, 1) << family;
  }
}

}  // namespace
}  // namespace libreyolo
