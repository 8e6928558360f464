#include "kernels/deform/cuda/problem.h"

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"

namespace libreyolo::kernels::cuda {

absl::StatusOr<DeformProblem> MakeProblem(const DeformBackwardArgs& args) {
  const auto& [shape, value, locations, weights, output] = args.forward;
  LY_RETURN_IF_ERROR(Validate(args.forward));
  if (shape.levels.size() > DeformProblem::kMaxLevels) {
    return absl::InvalidArgumentError(absl::StrCat("ms_deform_attn: CUDA takes ",
                                                   DeformProblem::kMaxLevels, " levels, not ",
                                                   shape.levels.size(), ". Use the CPU."));
  }
  DeformProblem problem = {.batch = shape.batch,
                           .tokens = shape.tokens,
                           .queries = shape.queries,
                           .heads = shape.heads,
                           .depth = shape.depth,
                           .points = shape.points(),
                           .discrete = shape.sampling == Sampling::kDiscrete,
                           .value = value.data,
                           .batch_stride = value.batch_stride,
                           .token_stride = value.token_stride,
                           .head_stride = value.head_stride,
                           .locations = locations,
                           .weights = weights,
                           .output_gradient = args.output_gradient,
                           .output = output,
                           .value_gradient = args.value_gradient,
                           .location_gradient = args.location_gradient,
                           .weight_gradient = args.weight_gradient};
  int first_token = 0, index = 0;
  for (const auto [height, width, points] : shape.levels) {
    problem.levels[index++] = {height, width, first_token, points};
    first_token += height * width;
  }
  return problem;
}

}  // namespace libreyolo::kernels::cuda
