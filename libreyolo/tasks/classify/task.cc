#include "libreyolo/tasks/classify/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "libreyolo/tasks/classify/classify.h"

namespace libreyolo {
namespace {

std::vector<Field> ProbabilityFields(const Results& results) {
  return {ArrayField("probs", DType::kFloat32, {std::ssize(results.probabilities)},
                     results.probabilities)};
}

void DrawTopClasses(const Results& results, Painter& painter) {
  int row = 0;
  for (const int id : Likeliest(results.probabilities, 5))
    painter.Legend(row++, painter.Label(id, results.probabilities[id]), kWhite);
}

// The total variation distance, scaled so that it also suits scores that do not add up to 1.
absl::StatusOr<Distance> ProbabilityDistance(const Results& want, const Results& got) {
  if (want.probabilities.empty()) return NothingToCompare();
  const auto [lowest, highest] = std::ranges::minmax(want.probabilities);
  if (lowest == highest) return NothingToCompare();
  if (got.probabilities.size() != want.probabilities.size()) return WholeImageDistance(1);
  double moved = 0;
  double total = 0;
  double largest = 0;
  for (size_t i = 0; i < want.probabilities.size(); ++i) {
    const double change = std::abs(want.probabilities[i] - got.probabilities[i]);
    moved += change;
    total += want.probabilities[i] + got.probabilities[i];
    largest = std::max(largest, change);
  }
  Distance distance = WholeImageDistance(moved / total);
  distance.items[0].difference.confidence = largest;
  return distance;
}

std::vector<Field> EmbeddingFields(const Results& results) {
  return {ArrayField("embeddings", DType::kFloat32, {1, std::ssize(results.embedding)},
                     results.embedding)};
}

void DrawNothing(const Results&, Painter&) {}

absl::StatusOr<Distance> EmbeddingDistance(const Results& want, const Results& got) {
  if (want.embedding.empty()) return NothingToCompare();
  if (got.embedding.size() != want.embedding.size()) return WholeImageDistance(1);
  double squares = 0;
  for (size_t i = 0; i < want.embedding.size(); ++i)
    squares += std::pow(double{want.embedding[i]} - got.embedding[i], 2);
  // Both have unit length, so the cosine is 1 - squares / 2. Its root is 1 for orthogonal vectors.
  Distance distance = WholeImageDistance(squares / 2);
  distance.items[0].difference.content = std::sqrt(squares / 2);
  return distance;
}

}  // namespace

const Task kClassifyTask = {TaskId::kClassify, ProbabilityFields, DrawTopClasses,
                            ProbabilityDistance, "overlap of class probabilities"};

const Task kEmbedTask = {TaskId::kEmbed,    EmbeddingFields,     DrawNothing,
                         EmbeddingDistance, "cosine similarity", 0.99};

}  // namespace libreyolo
