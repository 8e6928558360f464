#include "libreyolo/tasks/track/assignment.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

double CheapestOfAll(const std::vector<double>& costs, int rows, int columns) {
  std::vector<int> order(std::max(rows, columns));
  std::iota(order.begin(), order.end(), 0);
  double best = 1e9;
  do {
    double total = 0;
    for (int row = 0; row < rows; ++row) {
      if (order[row] < columns) total += costs[row * columns + order[row]];
    }
    best = std::min(best, total);
  } while (std::ranges::next_permutation(order).found);
  return best;
}

TEST(CheapestAssignment, EqualsAnExhaustiveSearch) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const int rows = random() % 7, columns = random() % 7, levels = trial % 2 ? 3 : 1000;
    std::vector<double> costs(rows * columns);
    for (double& cost : costs) cost = random() % levels;
    const std::vector<int> column_of = CheapestAssignment(costs, rows, columns);
    std::set<int> used;
    double total = 0;
    for (int row = 0; row < rows; ++row) {
      if (column_of[row] == kUnassigned) continue;
      EXPECT_TRUE(used.insert(column_of[row]).second);
      total += costs[row * columns + column_of[row]];
    }
    EXPECT_EQ(std::ssize(used), std::min(rows, columns)) << trial;
    EXPECT_EQ(total, CheapestOfAll(costs, rows, columns)) << trial;
  }
}

}  // namespace
}  // namespace libreyolo
