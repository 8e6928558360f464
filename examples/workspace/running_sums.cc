#include "running_sums.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// The sum of i * weight[i] is the sum of the weights' running totals, taken from the end.
void RunningSums(const ExpectationArgs& args, ThreadPool& pool) {
  const int bins = args.logits.channels / args.output.channels, pixels = args.output.pixels();
  pool.ParallelFor(int64_t{args.output.batch} * pixels, [&](int64_t task) {
    const int image = static_cast<int>(task / pixels);
    const float* run = args.logits.Pixel(image, task % pixels);
    for (int channel = 0; channel < args.output.channels; ++channel, run += bins) {
      const float largest = *std::max_element(run, run + bins);
      double total = 0, moment = 0;
      for (int bin = bins - 1; bin >= 0; --bin) {
        moment += total;
        total += std::exp(run[bin] - largest);
      }
      args.output.Pixel(image, task % pixels)[channel] = static_cast<float>(moment / total);
    }
  });
}

}  // namespace libreyolo::kernels
