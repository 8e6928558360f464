#include "libreyolo/tasks/track/assignment.h"

#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>

namespace libreyolo {
namespace {

// The Hungarian method by shortest augmenting paths. Agents are added one at a time, each by a
// Dijkstra search over costs that the potentials keep from being negative.
class Solver {
 public:
  // Requires agents <= jobs.
  Solver(const double* costs, int agents, ptrdiff_t agent_stride, int jobs, ptrdiff_t job_stride)
      : job_of(agents, kUnassigned),
        agent_of(jobs, kUnassigned),
        costs_(costs),
        agent_stride_(agent_stride),
        job_stride_(job_stride),
        agent_potential_(agents),
        job_potential_(jobs),
        reached_from_(jobs) {
    for (int agent = 0; agent < agents; ++agent) Add(agent);
  }

  std::vector<int> job_of, agent_of;

 private:
  void Add(int newcomer) {
    distance_.assign(agent_of.size(), std::numeric_limits<double>::infinity());
    settled_.assign(agent_of.size(), false);
    open_.resize(agent_of.size());
    std::iota(open_.rbegin(), open_.rend(), 0);
    int job = SettleNearest(newcomer, 0);
    while (agent_of[job] != kUnassigned) job = SettleNearest(agent_of[job], distance_[job]);

    const double length = distance_[job];
    agent_potential_[newcomer] += length;
    for (int j = 0; j < std::ssize(agent_of); ++j) {
      if (!settled_[j] || j == job) continue;
      agent_potential_[agent_of[j]] += length - distance_[j];
      job_potential_[j] -= length - distance_[j];
    }
    while (job != kUnassigned) {
      const int agent = agent_of[job] = reached_from_[job];
      job = std::exchange(job_of[agent], job);
    }
  }

  // Extends the paths through `agent`, who is `so_far` away, and returns the nearest open job.
  int SettleNearest(int agent, double so_far) {
    int* nearest = open_.data();
    for (int& job : open_) {
      const double through = so_far + costs_[agent * agent_stride_ + job * job_stride_] -
                             agent_potential_[agent] - job_potential_[job];
      if (through < distance_[job]) {
        distance_[job] = through;
        reached_from_[job] = agent;
      }
      // Among equal costs, a free job ends the search at once.
      if (distance_[job] < distance_[*nearest] ||
          (distance_[job] == distance_[*nearest] && agent_of[job] == kUnassigned))
        nearest = &job;
    }
    const int job = std::exchange(*nearest, open_.back());
    open_.pop_back();
    settled_[job] = true;
    return job;
  }

  const double* costs_;
  ptrdiff_t agent_stride_, job_stride_;
  std::vector<double> agent_potential_, job_potential_, distance_;
  std::vector<int> reached_from_;
  std::vector<char> settled_;
  // In this order, ties fall as in SciPy, which decides the numbering of OC-SORT's new tracks.
  std::vector<int> open_;
};

}  // namespace

std::vector<int> CheapestAssignment(std::span<const double> costs, int rows, int columns) {
  if (rows <= columns) return Solver(costs.data(), rows, columns, columns, 1).job_of;
  return Solver(costs.data(), columns, 1, rows, columns).agent_of;
}

}  // namespace libreyolo
