#include "libreyolo/backends/cpu/plan_cache.h"

#include <algorithm>
#include <utility>

namespace libreyolo::cpu {

PlanCache::PlanCache(std::function<graph::Graph(ImageSize)> build, StateDict parameters)
    : build_(std::move(build)), weights_(std::move(parameters)) {}

PlanCache::Loan PlanCache::Borrow(Key key, ThreadPool& pool) {
  {
    const std::lock_guard lock(mutex_);
    auto shelf = std::ranges::find(shelves_, key, &Shelf::key);
    if (shelf == shelves_.end()) shelf = shelves_.insert(shelf, {key});
    shelves_.splice(shelves_.begin(), shelves_, shelf);
    if (shelves_.size() > kShapes) shelves_.pop_back();
    if (!shelf->idle.empty()) {
      Loan loan(shelf->idle.back().release(), {this, key});
      shelf->idle.pop_back();
      return loan;
    }
    shelf->idle.reserve(++shelf->made);  // Keep runs in a destructor, so it must not allocate.
  }
  return Loan(new Plan(build_(key.size), key.batch, weights_, pool), {this, key});
}

void PlanCache::Keep(Key key, std::unique_ptr<Plan> plan) {
  const std::lock_guard lock(mutex_);
  const auto shelf = std::ranges::find(shelves_, key, &Shelf::key);
  if (shelf != shelves_.end() && shelf->idle.size() < shelf->made) {
    shelf->idle.push_back(std::move(plan));
  }
}

}  // namespace libreyolo::cpu
