// Scoring edges as BSDS does: thinned, and paired one to one with labels nearby.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>
#include <vector>

#include "libreyolo/eval/maps.h"

namespace libreyolo::eval {

namespace {

constexpr int kThresholds = 99;    // From 0.01 to 0.99.
constexpr double kReach = 0.0075;  // A fraction of the image's diagonal.

// The labelled pixels that are strongest across their edge, strongest first.
std::vector<std::pair<float, int>> Ridges(const Map& edges, const Map& label) {
  const auto [height, width] = edges.size;
  const auto at = [&](int x, int y) {
    return x < 0 || y < 0 || x >= edges.size.width || y >= edges.size.height
               ? 0
               : edges.values[y * edges.size.width + x];
  };
  std::vector<std::pair<float, int>> ridges;
  for (int i = 0; i < height * width; ++i) {
    const int x = i % width, y = i / width;
    float across = 0, down = 0;
    for (const int k : {-1, 0, 1}) {
      across += (k == 0 ? 2.0f : 1.0f) * (at(x + 1, y + k) - at(x - 1, y + k));
      down += (k == 0 ? 2.0f : 1.0f) * (at(x + k, y + 1) - at(x + k, y - 1));
    }
    constexpr int kSteps[4][2] = {{1, 0}, {1, 1}, {0, 1}, {-1, 1}};
    const auto [dx, dy] =
        kSteps[static_cast<int>(std::atan2(down, across) * 4 / std::numbers::pi + 8.5) % 4];
    if (at(x, y) >= std::max(at(x + dx, y + dy), at(x - dx, y - dy)) &&
        !std::isnan(label.values[i]))
      ridges.emplace_back(at(x, y), i);
  }
  std::ranges::sort(ridges, std::greater());
  return ridges;
}

// A largest pairing of found pixels with labelled ones nearby, which grows as pixels are added.
class Pairing {
 public:
  explicit Pairing(const Map& label)
      : label_(label),
        owners_(label.values.size(), -1),
        reached_from_(owners_),
        partners_(owners_) {
    const double radius = kReach * std::hypot(label.size.height, label.size.width);
    const int most = static_cast<int>(radius);
    for (int dy = -most; dy <= most; ++dy) {
      for (int dx = -most; dx <= most; ++dx) {
        if (std::hypot(dx, dy) <= radius) offsets_.emplace_back(dx, dy);
      }
    }
  }

  // Seeks a chain of swaps that frees a label. Those that a failed search reaches stay marked,
  // since no later chain can pass through them.
  bool Add(int pixel) {
    const auto [height, width] = label_.size;
    std::vector<int> queue = {pixel}, reached;
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const auto& [dx, dy] : offsets_) {
        const int x = queue[next] % width + dx, y = queue[next] / width + dy;
        int target = y * width + x;
        if (x < 0 || y < 0 || x >= width || y >= height || !(label_.values[target] >= 0.5f) ||
            reached_from_[target] >= 0)
          continue;
        reached_from_[reached.emplace_back(target)] = queue[next];
        if (owners_[target] >= 0) {
          queue.push_back(owners_[target]);
          continue;
        }
        while (target >= 0) {
          const int owner = owners_[target] = reached_from_[target];
          std::swap(target, partners_[owner]);
        }
        for (const int one : reached) reached_from_[one] = -1;
        return true;
      }
    }
    return false;
  }

 private:
  const Map& label_;
  std::vector<int> owners_, reached_from_, partners_;
  std::vector<std::pair<int, int>> offsets_;
};

double FMeasure(double paired, double pixels) { return pixels == 0 ? 1 : 2 * paired / pixels; }

}  // namespace

void AccumulateEdges(const Map& edges, const Map& label, MetricState& sums) {
  const auto labelled = static_cast<double>(
      std::ranges::count_if(label.values, [](float value) { return value >= 0.5f; }));
  const std::vector<std::pair<float, int>> ridges = Ridges(edges, label);
  Pairing pairing(label);
  size_t found = 0;
  double paired = 0, best = 0;
  for (int step = kThresholds; step > 0; --step) {
    while (found < ridges.size() && ridges[found].first >= static_cast<float>(step / 100.0))
      paired += pairing.Add(ridges[found++].second);
    const double pixels = static_cast<double>(found) + labelled;
    Add(sums, "paired", paired, step);
    Add(sums, "pixels", pixels, step);
    best = std::max(best, FMeasure(paired, pixels));
  }
  Add(sums, "images", 1);
  Add(sums, "OIS", best);
}

NamedMetrics EdgeMetrics(const MetricState& sums) {
  std::pair<double, int> best = {-1, 0};
  for (int step = 1; step <= kThresholds; ++step)
    best =
        std::max(best, {FMeasure(SumOf(sums, "paired", step), SumOf(sums, "pixels", step)), -step});
  return {{"ODS", best.first}, Means(sums, {"OIS"})[0], {"best_threshold", -best.second / 100.0}};
}

}  // namespace libreyolo::eval
