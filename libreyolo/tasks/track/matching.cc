#include "libreyolo/tasks/track/matching.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <queue>
#include <tuple>
#include <utility>

#include "libreyolo/tasks/track/assignment.h"

namespace libreyolo {
namespace {

// A tree of bounding boxes in an array: each half of a range lies to one side of the other.
class BoxTree {
 public:
  explicit BoxTree(std::span<const Box> boxes) : boxes_(boxes) {
    for (int i = 0; i < std::ssize(boxes); ++i) {
      if (IsProperBox(boxes[i])) order_.push_back(i);
    }
    bounds_.resize(order_.size() + 2);
    if (!order_.empty()) Build(1, order_);
  }

  template <class Use>
  void ForEachMeeting(const Box& box, Use use) const {
    if (!order_.empty()) Search(1, order_, box, use);
  }

 private:
  static constexpr size_t kLeaf = 8;

  static bool Meet(const Box& a, const Box& b) {
    return a.x1 < b.x2 && b.x1 < a.x2 && a.y1 < b.y2 && b.y1 < a.y2;
  }

  void Build(size_t node, std::span<int> range) {
    Box& all = bounds_[node] = boxes_[range[0]];
    for (const int i : range) {
      const Box& box = boxes_[i];
      all = {std::min(all.x1, box.x1), std::min(all.y1, box.y1), std::max(all.x2, box.x2),
             std::max(all.y2, box.y2)};
    }
    if (range.size() <= kLeaf) return;
    const auto side = all.width() > all.height() ? &Box::x1 : &Box::y1;
    std::ranges::nth_element(range, range.begin() + std::ssize(range) / 2, {},
                             [&](int i) { return boxes_[i].*side; });
    Build(2 * node, range.first(range.size() / 2));
    Build(2 * node + 1, range.subspan(range.size() / 2));
  }

  template <class Use>
  void Search(size_t node, std::span<const int> range, const Box& box, Use& use) const {
    if (!Meet(bounds_[node], box)) return;
    if (range.size() > kLeaf) {
      Search(2 * node, range.first(range.size() / 2), box, use);
      Search(2 * node + 1, range.subspan(range.size() / 2), box, use);
      return;
    }
    for (const int i : range) {
      if (Meet(boxes_[i], box)) use(i);
    }
  }

  const std::span<const Box> boxes_;
  std::vector<int> order_;
  std::vector<Box> bounds_;
};

// The Hungarian method on a sparse graph, with negated gains as costs. Each row also has a column
// of its own that costs nothing and stands for no pairing, so a search for a free column ends
// nearby.
class SparseSolver {
 public:
  SparseSolver(std::span<const Pairing> candidates, int rows, int columns)
      : columns_(columns),
        edges_(rows),
        taken_(rows),
        row_potential_(rows),
        state_(columns + rows) {
    for (auto first = candidates.begin(); first != candidates.end();) {
      const auto last = std::find_if(first, candidates.end(),
                                     [&](const Pairing& one) { return one.row != first->row; });
      edges_[first->row] = {first, last};
      Add(first->row);
      first = last;
    }
  }

  std::vector<Pairing> Chosen() const {
    std::vector<Pairing> chosen;
    for (size_t row = 0; row < taken_.size(); ++row) {
      if (!edges_[row].empty() && taken_[row].column < columns_) chosen.push_back(taken_[row]);
    }
    return chosen;
  }

 private:
  static constexpr double kFar = std::numeric_limits<double>::infinity();

  struct Column {
    int row = kUnassigned;
    double potential = 0;
    // During one search.
    double distance = kFar;
    bool settled = false;
    Pairing reached_by;
  };

  void Add(int newcomer) {
    int column = SettleNearest(newcomer, 0);
    while (state_[column].row != kUnassigned)
      column = SettleNearest(state_[column].row, state_[column].distance);
    const double length = state_[column].distance;
    row_potential_[newcomer] += length;
    for (const int j : touched_) {
      Column& one = state_[j];
      if (one.settled && j != column) {
        row_potential_[one.row] += length - one.distance;
        one.potential -= length - one.distance;
      }
      one.distance = kFar;
      one.settled = false;
    }
    touched_.clear();
    frontier_ = {};
    for (int row = kUnassigned; row != newcomer;) {
      const Pairing& edge = state_[column].reached_by;
      row = state_[column].row = edge.row;
      column = std::exchange(taken_[row], edge).column;
    }
  }

  int SettleNearest(int row, double so_far) {
    for (const Pairing& edge : edges_[row]) Relax(edge, so_far);
    Relax({row, columns_ + row, 0}, so_far);
    while (state_[std::get<2>(frontier_.top())].settled) frontier_.pop();
    const int nearest = std::get<2>(frontier_.top());
    state_[nearest].settled = true;
    return nearest;
  }

  void Relax(const Pairing& edge, double so_far) {
    Column& column = state_[edge.column];
    const double through = so_far - edge.gain - row_potential_[edge.row] - column.potential;
    if (column.settled || through >= column.distance) return;
    if (column.distance == kFar) touched_.push_back(edge.column);
    column.distance = through;
    column.reached_by = edge;
    frontier_.emplace(through, column.row != kUnassigned, edge.column);
  }

  using Reach = std::tuple<double, bool, int>;  // Among equally near columns, a free one is first.

  const int columns_;
  std::vector<std::span<const Pairing>> edges_;  // By row, as are the next two.
  std::vector<Pairing> taken_;
  std::vector<double> row_potential_;
  std::vector<Column> state_;
  std::vector<int> touched_;
  std::priority_queue<Reach, std::vector<Reach>, std::greater<>> frontier_;
};

}  // namespace

bool IsProperBox(const Box& box) {
  return box.width() > 0 && box.height() > 0 && std::isfinite(box.width() * box.height());
}

double ExactIou(const Box& a, const Box& b) {
  const auto area = [](double x1, double y1, double x2, double y2) {
    return std::max(x2 - x1, 0.0) * std::max(y2 - y1, 0.0);
  };
  const double shared =
      area(std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2));
  return shared / (area(a.x1, a.y1, a.x2, a.y2) + area(b.x1, b.y1, b.x2, b.y2) - shared);
}

std::vector<Pairing> OverlappingPairs(std::span<const Box> rows, std::span<const Box> columns) {
  const BoxTree tree(columns);
  std::vector<Pairing> pairs;
  for (int row = 0; row < std::ssize(rows); ++row) {
    if (!IsProperBox(rows[row])) continue;
    tree.ForEachMeeting(rows[row], [&](int column) {
      pairs.push_back({row, column, ExactIou(rows[row], columns[column])});
    });
  }
  return pairs;
}

std::vector<Pairing> BestPairings(std::span<const Pairing> candidates, int rows, int columns) {
  return SparseSolver(candidates, rows, columns).Chosen();
}

}  // namespace libreyolo
