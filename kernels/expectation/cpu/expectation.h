#ifndef KERNELS_EXPECTATION_CPU_EXPECTATION_H_
#define KERNELS_EXPECTATION_CPU_EXPECTATION_H_

#include "kernels/expectation/expectation.h"

namespace libreyolo::kernels {

void VectorExpectation(const ExpectationArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // KERNELS_EXPECTATION_CPU_EXPECTATION_H_
