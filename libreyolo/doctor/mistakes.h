// Finding likely mistakes in labels, from where a model disagrees with them.
#ifndef LIBREYOLO_DOCTOR_MISTAKES_H_
#define LIBREYOLO_DOCTOR_MISTAKES_H_

#include <span>
#include <string_view>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo::doctor {

struct Comparison {
  std::vector<Detection> labels;  // Their confidences are not read.
  std::vector<Box> crowds;        // Nothing is missing inside these.
  std::vector<Detection> found;   // Most confident first.
};

struct Mistake {
  int image;                   // Its index among the comparisons.
  std::string_view kind;       // "missing", "spurious", "wrong_class" or "misplaced".
  double score;                // From 0 to 1. The higher, the likelier.
  int label = -1, found = -1;  // Indices in that image, or -1 for none.
};

// Likeliest first. A disagreement counts for less in a class where the model and the labels often
// disagree, since the model is then poor or the class is labelled only in part.
std::vector<Mistake> RankMistakes(std::span<const Comparison> images);

}  // namespace libreyolo::doctor

#endif  // LIBREYOLO_DOCTOR_MISTAKES_H_
