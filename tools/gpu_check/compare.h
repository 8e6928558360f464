// Whole models, on seeded weights, on "cuda:0" against the CPU.
#ifndef TOOLS_GPU_CHECK_COMPARE_H_
#define TOOLS_GPU_CHECK_COMPARE_H_

#include <span>
#include <string>
#include <vector>

#include "libreyolo/model.h"
#include "libreyolo/testing/seeded_model.h"

namespace libreyolo::gpu_check {

struct Verdict {
  std::string what;
  bool passed;
};

struct Precision {
  const char* name;
  LoadOptions options;
  double tolerance;  // For the RelativeError of each output.
};

// fp32 needs TF32 turned off for the whole process, and tf32 needs it on.
extern const Precision kFp32, kTf32, kFp16, kBf16;

// The smallest size of each core detector.
std::vector<SeededModel> CoreDetectors();
// The smallest size of every other family and task, unless that has 100 million parameters.
std::vector<SeededModel> OtherFamilies();

// Compares the networks' outputs. Seeded weights are full of near ties, so each top-k takes a fixed
// selection on both sides, and the scores that it would have ranked are compared too. So are the
// last layers of a detector with anchors.
std::vector<Verdict> CompareOutputs(const SeededModel& model,
                                    std::span<const Precision> precisions);

// The same for int8, w8a8, fp8 and w4a16 models in their finalized form.
std::vector<Verdict> CompareQuantized();

// The share of `want` that `got` also has, within `tolerance` in confidence and 100 times as many
// pixels. 0 if nothing is wanted.
double Agreement(const Results& want, const Results& got, double tolerance);

// Compares a whole prediction in fp32, which adds the GPU's own resizing, top-k and decoding.
Verdict CompareDetections(const SeededModel& model);

// Images of several sizes as one batch, against each alone on the CPU.
Verdict CompareBatches();

// Threads that share two models and keep changing the input size, so that some capture graphs while
// others replay theirs.
Verdict CompareCallers();

}  // namespace libreyolo::gpu_check

#endif  // TOOLS_GPU_CHECK_COMPARE_H_
