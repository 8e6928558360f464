#ifndef KERNELS_DEFORM_CUDA_PROBLEM_H_
#define KERNELS_DEFORM_CUDA_PROBLEM_H_

#include "absl/status/statusor.h"
#include "kernels/deform/cuda/threads.h"
#include "kernels/deform/deform.h"

namespace libreyolo::kernels::cuda {

// Fails as Validate does, and on more than kMaxLevels levels.
absl::StatusOr<DeformProblem> MakeProblem(const DeformBackwardArgs& args);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_DEFORM_CUDA_PROBLEM_H_
