// How far two predictions for one image are apart. Quantization, export verification and the GPU
// check all measure with this.
#ifndef LIBREYOLO_TASKS_DISTANCE_H_
#define LIBREYOLO_TASKS_DISTANCE_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"

namespace libreyolo {

// How one object differs from its partner, or one whole-image result from another.
struct Difference {
  double pixels = 0;      // The largest shift of a box's side, a point or a corner.
  double confidence = 0;  // The largest change of a score or probability.
  // The change of all else, such as a mask, a map or a text. 0 is none, and 1 is about total.
  double content = 0;

  // False if any part is NaN.
  bool Within(const Difference& tolerance) const {
    return pixels <= tolerance.pixels && confidence <= tolerance.confidence &&
           content <= tolerance.content;
  }
};

struct Distance {
  struct Item {
    Difference difference;
    double weight = 1;  // An object's confidence.
    int partner = -1;   // The index of the object that it was paired with, if any.
  };

  // From 1 for equal results down to 0, by the measure that Task::similarity names.
  double similarity = 1;
  std::vector<Item> items;  // One for each wanted object, or one for the whole image.

  Difference Largest() const;
  // The share of the items' weight that is within `tolerance`.
  double ShareWithin(const Difference& tolerance) const;
};

// What an object has beyond its box and score, such as a mask, compared with its partner's.
struct DetailMatch {
  double similarity = 1;  // From 0 to 1.
  Difference difference;
};
using MatchDetails = absl::FunctionRef<DetailMatch(size_t wanted, size_t partner)>;

// Pairs each wanted object with the most similar one of its class, in any order. Objects that only
// `got` has do not count, so it may hold more candidates. Confident objects count most.
absl::StatusOr<Distance> ObjectDistance(std::span<const Detection> want,
                                        std::span<const Detection> got, ImageSize image,
                                        MatchDetails details);

// The mean absolute error over the spread of `want`, which is its mean absolute deviation or
// `least_spread` if that is more. A constant in place of `want` gives about 1. Infinite if the
// sizes differ or a value is NaN.
double RelativeError(std::span<const float> want, std::span<const float> got,
                     double least_spread = 0);

// The distance of whole-image results whose only difference is `error`, from 0 to about 1.
Distance WholeImageDistance(double error);

// The error, a FailedPrecondition, for a wanted result that any prediction could match.
absl::Status NothingToCompare();

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DISTANCE_H_
