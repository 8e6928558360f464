#include "libreyolo/runtime/session_cache.h"

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "kernels/conv/conv.h"
#include "libreyolo/backends/cpu/backend.h"
#include "libreyolo/graph/layers.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

// Each session takes as many bytes as its input has elements.
struct CountingExecutable : Executable {
  struct Counted : Session {
    Counted(CountingExecutable& owner, int64_t bytes) : owner_(owner) {
      bytes_ = bytes;
      ++owner_.made;
      const int alive = ++owner_.alive;
      if (alive > owner_.most_alive) owner_.most_alive = alive;
    }
    ~Counted() override { --owner_.alive; }
    absl::Status Run(ThreadPool&, std::span<double>) override { return absl::OkStatus(); }

    CountingExecutable& owner_;
  };

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs, ThreadPool&) override {
    return std::make_unique<Counted>(*this, ElementCount(inputs[0]));
  }

  std::atomic<int> made = 0, alive = 0, most_alive = 0;
};

absl::Status Succeed(Session&) { return absl::OkStatus(); }

absl::Status Use(SessionCache& cache, int64_t length, SessionCache::User use = Succeed) {
  ThreadPool pool(1);
  const int64_t shape[] = {1, length};
  const std::span<const int64_t> inputs[] = {shape};
  return cache.Use(inputs, pool, use);
}

class Sessions : public ::testing::Test {
 protected:
  Sessions() { SessionCache::SetBudget(int64_t{1} << 40); }

  CountingExecutable* const counts_ = new CountingExecutable;
  SessionCache cache_{std::unique_ptr<Executable>(counts_)};
};

TEST_F(Sessions, AreKeptForTheFourLatestShapes) {
  for (const int length : {1, 2, 3, 4, 1, 5, 1, 2}) ASSERT_OK(Use(cache_, length));
  EXPECT_EQ(counts_->made, 6);
  EXPECT_EQ(SessionCache::TotalBytes(), 4 + 5 + 1 + 2);
}

TEST_F(Sessions, OverTheBudgetCallersShareThoseThatExist) {
  SessionCache::SetBudget(250);
  {
    std::vector<std::jthread> callers;
    for (int i = 0; i < 8; ++i) {
      callers.emplace_back([&] {
        for (int call = 0; call < 10; ++call) {
          EXPECT_OK(Use(cache_, 100, [](Session&) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            return absl::OkStatus();
          }));
        }
      });
    }
  }
  EXPECT_EQ(counts_->most_alive, 2);
}

TEST_F(Sessions, OfEveryNetworkShareTheBudgetButEachKeepsItsLatest) {
  SessionCache other(std::make_unique<CountingExecutable>());
  SessionCache::SetBudget(100);
  for (const int length : {30, 40}) ASSERT_OK(Use(cache_, length));
  ASSERT_OK(Use(other, 500));
  EXPECT_EQ(SessionCache::TotalBytes(), 40 + 500);
  // A prediction that runs the same network inside itself must not wait for its own session.
  EXPECT_OK(Use(other, 500, [&](Session&) { return Use(other, 500); }));
  EXPECT_EQ(SessionCache::TotalBytes(), 40 + 500);
}

TEST_F(Sessions, ThatBrokeAreNotUsedAgain) {
  EXPECT_FALSE(Use(cache_, 1, [](Session&) { return absl::InternalError("broken"); }).ok());
  EXPECT_THROW(
      Use(cache_, 1, [](Session&) -> absl::Status { throw std::bad_alloc(); }).IgnoreError(),
      std::bad_alloc);
  EXPECT_EQ(counts_->alive, 0);
  EXPECT_EQ(SessionCache::TotalBytes(), 0);
}

NetworkSource TinyNetwork() {
  const auto build = [](InputShapes) {
    graph::Graph graph;
    const graph::Value x = Input(graph, "x", {graph::Dim::Batch(), 1, 1, 1});
    graph.AddOutput("y", Conv(graph::Scope(graph) / "conv", x, 2, {}));
    return graph;
  };
  StateDict parameters;
  parameters.Set("conv.weight", Tensor::FromFloats({2, 1, 1, 1}, std::vector<float>{3, 4}));
  parameters.Set("conv.bias", Tensor::Zeros(DType::kFloat32, {2}));
  return {build, parameters};
}

bool RunsOnReference(Session& session) {
  ThreadPool pool(1);
  *session.inputs()[0].floats() = 2;
  EXPECT_OK(session.Run(pool, {}));
  const Tensor output = CopyOf(session.FloatOutputs()[0]);
  EXPECT_THAT(output.floats(), ::testing::ElementsAre(6, 8));
  return session.steps()[0].kernel == "reference";
}

TEST_F(Sessions, FollowTheRegistryWhileEarlierOnesStayUsable) {
  SessionCache cache(cpu::MakeExecutable(TinyNetwork()));
  const auto next_runs_on_reference = [&] {
    bool reference = false;
    EXPECT_OK(Use(cache, 1, [&](Session& session) {
      reference = RunsOnReference(session);
      return absl::OkStatus();
    }));
    return reference;
  };
  ASSERT_OK(Use(cache, 1, [&](Session& earlier) {
    EXPECT_FALSE(next_runs_on_reference());
    kernels::ConvSlot().Register({"mine", kernels::ReferenceConv});
    EXPECT_TRUE(next_runs_on_reference());
    EXPECT_FALSE(RunsOnReference(earlier));
    return absl::OkStatus();
  }));
  EXPECT_TRUE(next_runs_on_reference());
  kernels::ConvSlot().Unregister("mine");
  EXPECT_FALSE(next_runs_on_reference());

  setenv("LIBREYOLO_KERNELS", "off", 1);
  kernels::ClearCache();
  EXPECT_TRUE(next_runs_on_reference());
  unsetenv("LIBREYOLO_KERNELS");
  kernels::ClearCache();
}

TEST_F(Sessions, OfNetworksThatShareTheirLayersPackThemOnce) {
  int packed = 0;
  kernels::ConvSlot().Register({"counting", [&](const kernels::ConvLayer& layer) {
                                  ++packed;
                                  return kernels::ReferenceConv(layer);
                                }});
  kernels::ConvSlot().Active();  // Its probe packs layers too.
  NetworkSource network = TinyNetwork();
  for (const bool shares : {false, true}) {
    if (shares) network.shared_layers = cpu::NewPackedLayers();
    packed = 0;
    for (int model = 0; model < 3; ++model) {
      SessionCache cache(cpu::MakeExecutable(network));
      ASSERT_OK(Use(cache, 1));
    }
    EXPECT_EQ(packed, shares ? 1 : 3);
  }
  kernels::ConvSlot().Unregister("counting");
}

}  // namespace
}  // namespace libreyolo
