#include "libreyolo/backends/cpu/plan_cache.h"

#include <algorithm>
#include <utility>

namespace libreyolo::cpu {

PlanCache::PlanCache(NetworkSource network)
    : build_(std::move(network.build)),
      weights_(std::make_shared<Weights>(std::move(network.parameters), KernelSet::kFast,
                                         network.half)) {}

PlanCache::Loan PlanCache::Borrow(Key key, ThreadPool& pool) {
  Return loan = {this, key};
  {
    const std::lock_guard lock(mutex_);
    if (weights_->stale()) {
      shelves_.clear();
      weights_ = std::make_shared<Weights>(weights_->parameters(), KernelSet::kFast,
                                           weights_->allow_bf16());
    }
    loan.weights = weights_;
    auto shelf = std::ranges::find(shelves_, key, &Shelf::key);
    if (shelf == shelves_.end()) shelf = shelves_.insert(shelf, {key});
    shelves_.splice(shelves_.begin(), shelves_, shelf);
    if (shelves_.size() > kShapes) shelves_.pop_back();
    if (!shelf->idle.empty()) {
      Loan idle(shelf->idle.back().release(), loan);
      shelf->idle.pop_back();
      return idle;
    }
    shelves_.remove_if([&](const Shelf& other) {
      return other.key != key && !other.idle.empty() &&
             other.idle[0]->arena_bytes() > kLargePlanBytes;
    });
    shelf->idle.reserve(++shelf->made);  // Keep runs in a destructor, so it must not allocate.
  }
  return Loan(new Plan(build_(key.size), key.batch, *loan.weights, pool), loan);
}

void PlanCache::Keep(const Return& loan, std::unique_ptr<Plan> plan) {
  const std::lock_guard lock(mutex_);
  const auto shelf = std::ranges::find(shelves_, loan.key, &Shelf::key);
  if (loan.weights == weights_ && shelf != shelves_.end() && shelf->idle.size() < shelf->made) {
    shelf->idle.push_back(std::move(plan));
  }
}

}  // namespace libreyolo::cpu
