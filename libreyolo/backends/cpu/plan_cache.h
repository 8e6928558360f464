#ifndef LIBREYOLO_BACKENDS_CPU_PLAN_CACHE_H_
#define LIBREYOLO_BACKENDS_CPU_PLAN_CACHE_H_

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/base/results.h"

namespace libreyolo::cpu {

// Lends out the plans of one graph, making another whenever all of a shape are in use. It keeps
// those of the kShapes latest shapes, until the kernel registry changes. Thread-safe.
class PlanCache final : public Executable {
 public:
  static constexpr size_t kShapes = 4;
  static constexpr int64_t kLargePlanBytes = 256 << 20;  // Such a plan gives way to any new shape.

  struct Key {
    ImageSize size;
    int batch = 1;

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Return {
    void operator()(Plan* plan) const { cache->Keep(*this, std::unique_ptr<Plan>(plan)); }

    PlanCache* cache;
    Key key;
    std::shared_ptr<Weights> weights;  // The plan's, which the cache may have replaced.
  };
  using Loan = std::unique_ptr<Plan, Return>;

  explicit PlanCache(NetworkSource network);

  Loan Borrow(Key key, ThreadPool& pool);
  absl::Status Use(ImageSize size, ThreadPool& pool, User use) override {
    return use(*Borrow({size}, pool));
  }

 private:
  struct Shelf {
    Key key;
    std::vector<std::unique_ptr<Plan>> idle;
    size_t made = 0;
  };

  void Keep(const Return& loan, std::unique_ptr<Plan> plan);

  const std::function<graph::Graph(ImageSize)> build_;
  std::mutex mutex_;
  std::shared_ptr<Weights> weights_;
  std::list<Shelf> shelves_;  // Latest first.
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_PLAN_CACHE_H_
