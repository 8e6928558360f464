#include <algorithm>
#include <cmath>

#include "kernels/expectation/expectation.h"

namespace libreyolo::kernels {

void ReferenceExpectation(const ExpectationArgs& args, ThreadPool& pool) {
  const FeatureMap& out = args.output;
  const int bins = args.logits.channels / out.channels;
  pool.ParallelFor(out.batch, [&](int image) {
    for (int pixel = 0; pixel < out.pixels(); ++pixel) {
      const float* logits = args.logits.Pixel(image, pixel);
      for (int channel = 0; channel < out.channels; ++channel, logits += bins) {
        const double largest = *std::max_element(logits, logits + bins);
        double total = 0, moment = 0;
        for (int bin = 0; bin < bins; ++bin) {
          total += std::exp(logits[bin] - largest);
          moment += std::exp(logits[bin] - largest) * bin;
        }
        out.Pixel(image, pixel)[channel] = static_cast<float>(moment / total);
      }
    }
  });
}

}  // namespace libreyolo::kernels
