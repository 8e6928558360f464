// The expected bin of a softmax, which is how distribution focal loss heads give a distance.
#ifndef KERNELS_EXPECTATION_EXPECTATION_H_
#define KERNELS_EXPECTATION_EXPECTATION_H_

#include "kernels/common/feature_map.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// Each output channel has an equal run of input channels, and is the sum of i * softmax(run)[i].
struct ExpectationArgs {
  FeatureMap logits, output;
};

void ReferenceExpectation(const ExpectationArgs& args, ThreadPool& pool);

KernelSlot<ExpectationArgs>& ExpectationSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_EXPECTATION_EXPECTATION_H_
