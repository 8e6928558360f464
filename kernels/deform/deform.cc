#include "kernels/deform/deform.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace libreyolo::kernels {
namespace {

constexpr int kLongestSide = 1 << 24;  // Coordinates must be exact as floats.

template <class... Parts>
absl::Status Refusal(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("ms_deform_attn: ", parts...));
}

}  // namespace

int DeformShape::points() const {
  int points = 0;
  for (const DeformLevel& level : levels) points += level.points;
  return points;
}

template <class T>
absl::Status Validate(const BasicDeformArgs<T>& args) {
  const DeformShape& shape = args.shape;
  if (std::min({shape.batch, shape.tokens, shape.queries, shape.heads, shape.depth}) < 0) {
    return Refusal("a size is negative.");
  }
  double area = 0, points = 0;  // Doubles, which cannot overflow.
  for (const auto [height, width, level_points] : shape.levels) {
    if (std::min(height, width) < 1 || std::max(height, width) > kLongestSide || level_points < 0) {
      return Refusal("a level of ", height, " x ", width, " with ", level_points,
                     " points is not possible. Its sides must be from 1 to ", kLongestSide, ".");
    }
    area += 1.0 * height * width;
    points += level_points;
  }
  if (area != shape.tokens) {
    return Refusal("the levels have ", static_cast<int64_t>(std::min(area, 1e18)),
                   " pixels in all, but the value has ", shape.tokens,
                   " tokens. Give each level's height and width as they were flattened.");
  }
  const double span = std::abs(1.0 * args.value.token_stride) * shape.tokens +
                      std::abs(1.0 * args.value.head_stride) * shape.heads + shape.depth;
  if (span > INT_MAX || points * std::max(shape.heads, 1) > kLongestSide) {
    return Refusal("one image is too large. Its values may span 2^31 elements, and a query may ",
                   "have 2^24 samples. Call it with fewer heads at a time.");
  }
  return absl::OkStatus();
}

template absl::Status Validate(const BasicDeformArgs<float>&);
template absl::Status Validate(const BasicDeformArgs<double>&);

}  // namespace libreyolo::kernels
