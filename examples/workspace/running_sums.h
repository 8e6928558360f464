// A kernel of your own.
#ifndef EXAMPLES_WORKSPACE_RUNNING_SUMS_H_
#define EXAMPLES_WORKSPACE_RUNNING_SUMS_H_

#include "kernels/expectation/expectation.h"

namespace libreyolo::kernels {

void RunningSums(const ExpectationArgs& args, ThreadPool& pool);

}  // namespace libreyolo::kernels

#endif  // EXAMPLES_WORKSPACE_RUNNING_SUMS_H_
