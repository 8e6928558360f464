#include "libreyolo/eval/items.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/tasks/shapes.h"
#include "libreyolo/tasks/track/assignment.h"
#include "libreyolo/text/unicode.h"

namespace libreyolo::eval {

namespace {

// The pairs of least total cost, among those that have one.
std::vector<std::pair<int, int>> Pairs(
    size_t rows, size_t columns, absl::FunctionRef<std::optional<double>(size_t, size_t)> cost) {
  constexpr double kNever = 1e6;
  std::vector<double> costs;
  for (size_t i = 0; i < rows * columns; ++i)
    costs.push_back(cost(i / columns, i % columns).value_or(kNever));
  std::vector<std::pair<int, int>> pairs;
  for (int row = 0; const int column :
                    CheapestAssignment(costs, static_cast<int>(rows), static_cast<int>(columns))) {
    if (column != kUnassigned && costs[row * columns + column] < kNever)
      pairs.emplace_back(row, column);
    ++row;
  }
  return pairs;
}

// Means over the classes that are labelled, or also over those that are only found.
NamedMetrics OverClasses(const MetricState& sums, bool also_unlabelled) {
  double classes = 0, precision = 0, recall = 0, f1 = 0;
  for (size_t id = 0; id < std::max(CountOf(sums, "labelled"), CountOf(sums, "found")); ++id) {
    const double hits = SumOf(sums, "hits", id), found = SumOf(sums, "found", id),
                 labelled = SumOf(sums, "labelled", id);
    classes += labelled > 0 || (also_unlabelled && found > 0);
    precision += Ratio(hits, found);
    recall += Ratio(hits, labelled);
    f1 += Ratio(2 * hits, found + labelled);
  }
  return {{"precision", Ratio(precision, classes)},
          {"recall", Ratio(recall, classes)},
          {"f1", Ratio(f1, classes)}};
}

// In NFKC, without white space.
std::u32string Characters(const std::string& text) {
  std::u32string characters = text::Decode(text, text::Form::kCompatible);
  std::erase_if(characters, text::IsSpace);
  return characters;
}

double EditDistance(const std::u32string& a, const std::u32string& b) {
  std::vector<double> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char32_t character : a) {
    double diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j)
      diagonal = std::exchange(
          row[j + 1], std::min({row[j + 1] + 1, row[j] + 1, diagonal + (character != b[j])}));
  }
  return row.back();
}

}  // namespace

void AccumulateClass(std::span<const float> probabilities, int label, MetricState& sums) {
  const std::vector<int> best = Likeliest(probabilities, 5);
  Add(sums, "images", 1);
  Add(sums, "accuracy_top1", best[0] == label);
  Add(sums, "accuracy_top5", std::ranges::count(best, label) > 0);
  Add(sums, "labelled", 1, label);
  Add(sums, "found", 1, best[0]);
  Add(sums, "hits", best[0] == label, label);
}

NamedMetrics ClassifyMetrics(const MetricState& sums) {
  NamedMetrics metrics = Means(sums, {"accuracy_top1", "accuracy_top5"});
  std::ranges::copy(OverClasses(sums, false), std::back_inserter(metrics));
  return metrics;
}

void AccumulatePoints(const Results& results, std::span<const Label> labels, MetricState& sums) {
  const std::vector<Spot>& points = results.points;
  const auto distance = [&](size_t i, size_t j) {
    return std::hypot(
        (points[i].x - labels[j].x - labels[j].width / 2) / results.original_size.width,
        (points[i].y - labels[j].y - labels[j].height / 2) / results.original_size.height);
  };
  // The more confident of two points takes a label, and then the nearer.
  for (const auto& [i, j] : Pairs(points.size(), labels.size(), [&](size_t row, size_t column) {
         return points[row].class_id == labels[column].class_id && distance(row, column) <= 0.01
                    ? std::optional(distance(row, column) - 10.0 * points[row].confidence)
                    : std::nullopt;
       })) {
    Add(sums, "hits", 1, points[i].class_id);
    Add(sums, "pairs", 1);
    Add(sums, "distance", distance(i, j));
  }
  for (const Spot& point : points) Add(sums, "found", 1, point.class_id);
  for (const Label& label : labels) Add(sums, "labelled", 1, label.class_id);
  const auto surplus = static_cast<double>(std::ssize(points) - std::ssize(labels));
  Add(sums, "images", 1);
  Add(sums, "MAE", std::abs(surplus));
  Add(sums, "squares", surplus * surplus);
}

NamedMetrics PointMetrics(const MetricState& sums) {
  NamedMetrics metrics = OverClasses(sums, true);
  metrics.insert(metrics.end(), {{"MLE", Ratio(SumOf(sums, "distance"), SumOf(sums, "pairs"))},
                                 Means(sums, {"MAE"})[0],
                                 {"RMSE", std::sqrt(Means(sums, {"squares"})[0].second)}});
  return metrics;
}

void AccumulateText(std::span<const TextLine> found, std::span<const TextLine> labels,
                    MetricState& sums) {
  std::vector<TextLine> kept(found.begin(), found.end()), sought;
  for (const TextLine& label : labels) {
    if (label.text != "###") {
      sought.push_back(label);
    } else {
      std::erase_if(kept, [&](const TextLine& line) {
        return PolygonIou(line.corners, label.corners) > 0.5;
      });
    }
  }
  Add(sums, "found", static_cast<double>(kept.size()));
  Add(sums, "labelled", static_cast<double>(sought.size()));
  for (const auto& [i, j] : Pairs(kept.size(), sought.size(), [&](size_t row, size_t column) {
         const double overlap = PolygonIou(kept[row].corners, sought[column].corners);
         return overlap > 0.5 ? std::optional(-overlap) : std::nullopt;
       })) {
    const std::u32string read = Characters(kept[i].text), written = Characters(sought[j].text);
    Add(sums, "located", 1);
    Add(sums, "read", read == written);
    Add(sums, "likeness",
        1 - Ratio(EditDistance(read, written),
                  static_cast<double>(std::max(read.size(), written.size()))));
  }
}

NamedMetrics TextMetrics(const MetricState& sums) {
  const double found = SumOf(sums, "found"), labelled = SumOf(sums, "labelled"),
               located = SumOf(sums, "located"), read = SumOf(sums, "read");
  return {{"det_precision", Ratio(located, found)},
          {"det_recall", Ratio(located, labelled)},
          {"det_hmean", Ratio(2 * located, found + labelled)},
          {"e2e_precision", Ratio(read, found)},
          {"e2e_recall", Ratio(read, labelled)},
          {"e2e_f1", Ratio(2 * read, found + labelled)},
          {"rec_1-NED", Ratio(SumOf(sums, "likeness"), located)}};
}

}  // namespace libreyolo::eval
