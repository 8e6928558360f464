// The time of one frame with so many objects, at the same density.
#include <cmath>
#include <random>
#include <vector>

#include "benchmark/benchmark.h"
#include "libreyolo/tracker.h"

namespace libreyolo {
namespace {

void TrackACrowd(benchmark::State& state, const char* algorithm) {
  constexpr int kFrames = 30;
  const int count = static_cast<int>(state.range(0));
  std::mt19937 random(1);
  std::uniform_real_distribution<float> place(0, 50 * std::sqrt(static_cast<float>(count))),
      confidence(0.1, 1);
  std::normal_distribution<float> speed(0, 2), noise(0, 1);
  std::vector<std::vector<Detection>> frames(kFrames);
  for (int i = 0; i < count; ++i) {
    float x = place(random), y = place(random);
    const float dx = speed(random), dy = speed(random);
    for (std::vector<Detection>& frame : frames) {
      x += dx + noise(random);
      y += dy + noise(random);
      frame.push_back({{x, y, x + 30, y + 40}, confidence(random)});
    }
  }
  while (state.KeepRunningBatch(kFrames)) {
    Tracker tracker = Tracker::Create({.tracker = algorithm}).value();
    for (const std::vector<Detection>& frame : frames)
      benchmark::DoNotOptimize(tracker.Advance({frame}));
  }
}

BENCHMARK_CAPTURE(TrackACrowd, bytetrack, "bytetrack")->Arg(1000)->Arg(3000)->Arg(9000);
BENCHMARK_CAPTURE(TrackACrowd, botsort, "botsort")->Arg(1000)->Arg(3000)->Arg(9000);
BENCHMARK_CAPTURE(TrackACrowd, ocsort, "ocsort")->Arg(1000)->Arg(3000)->Arg(9000);

}  // namespace

}  // namespace libreyolo

BENCHMARK_MAIN();
