// The linear assignment problem.
#ifndef LIBREYOLO_TASKS_TRACK_ASSIGNMENT_H_
#define LIBREYOLO_TASKS_TRACK_ASSIGNMENT_H_

#include <span>
#include <vector>

namespace libreyolo {

inline constexpr int kUnassigned = -1;

// Pairs as many rows and columns as there are of the fewer, at the least total cost, and returns
// each row's column. `costs` is [rows][columns], and finite.
std::vector<int> CheapestAssignment(std::span<const double> costs, int rows, int columns);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_ASSIGNMENT_H_
