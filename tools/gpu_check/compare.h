// Whole models on a GPU against the CPU.
#ifndef TOOLS_GPU_CHECK_COMPARE_H_
#define TOOLS_GPU_CHECK_COMPARE_H_

#include <string>
#include <vector>

#include "libreyolo/model.h"

namespace libreyolo::gpu_check {

// The share of `want` that `got` also has: the class, each side within `slack` of the box's size,
// and the confidence within `slack`. 0 if nothing is wanted.
double Agreement(const Results& want, const Results& got, double slack);

struct Verdict {
  std::string what;
  bool passed;
};

// The smallest size of each family, on seeded weights, in fp32, fp16 and bf16, on "cuda:0".
std::vector<Verdict> CompareFamilies(bool with_half);

}  // namespace libreyolo::gpu_check

#endif  // TOOLS_GPU_CHECK_COMPARE_H_
