#include "libreyolo/serve/work_queue.h"

#include <future>
#include <latch>

#include "libreyolo/testing/testing.h"

namespace libreyolo::serve {
namespace {

absl::Status Wanted() { return absl::OkStatus(); }

// A queue of one thread, which is held in its first piece of work.
class HeldQueue : public ::testing::Test {
 protected:
  HeldQueue() { AwaitLoad(0, 1); }
  ~HeldQueue() override { Release(); }

  void Release() {
    if (!held_.valid()) return;
    release_.count_down();
    EXPECT_OK(held_.get());
  }

  std::future<absl::Status> Start(WorkQueue::Work work,
                                  std::function<absl::Status()> wanted = Wanted) {
    return std::async(std::launch::async, &WorkQueue::Run, &queue_, std::move(work),
                      std::move(wanted));
  }

  WorkQueue::Work Noting(int number) {
    return [this, number](const std::atomic<bool>&) {
      done_.push_back(number);
      return absl::OkStatus();
    };
  }

  void AwaitLoad(int waiting, int running) const {
    while (queue_.load().waiting != waiting || queue_.load().running != running)
      std::this_thread::yield();
  }

  WorkQueue queue_{1, 2};
  std::vector<int> done_;
  std::latch release_{1};
  std::future<absl::Status> held_ = Start([this](const std::atomic<bool>&) {
    release_.wait();
    return absl::OkStatus();
  });
};

TEST_F(HeldQueue, KeepsTheOrderAndRefusesAtOnceWhenFull) {
  std::future<absl::Status> first = Start(Noting(1));
  AwaitLoad(1, 1);
  std::future<absl::Status> second = Start(Noting(2));
  AwaitLoad(2, 1);
  EXPECT_THAT(queue_.Run(Noting(3), Wanted), FailsWith("queue is full"));
  Release();
  EXPECT_OK(first.get());
  EXPECT_OK(second.get());
  EXPECT_THAT(done_, ::testing::ElementsAre(1, 2));
}

TEST_F(HeldQueue, DropsWorkThatIsNoLongerWanted) {
  EXPECT_THAT(queue_.Run(Noting(1), [] { return absl::CancelledError("gone"); }),
              FailsWith("gone"));
  EXPECT_EQ(queue_.load().waiting, 0);
  Release();
  EXPECT_THAT(done_, ::testing::IsEmpty());
}

TEST(WorkQueue, TellsRunningWorkToStop) {
  std::atomic<bool> begun = false;
  const auto work = [&](const std::atomic<bool>& stop) {
    for (begun = true; !stop;) std::this_thread::yield();
    return absl::CancelledError();
  };
  const auto wanted = [&] {
    return begun ? absl::DeadlineExceededError("late") : absl::OkStatus();
  };
  EXPECT_THAT(WorkQueue(1, 0).Run(work, wanted), FailsWith("late"));
}

TEST(WorkQueue, SurvivesAnException) {
  WorkQueue queue(1, 0);
  EXPECT_THAT(
      queue.Run([](const std::atomic<bool>&) -> absl::Status { throw std::bad_alloc(); }, Wanted),
      FailsWith("memory"));
  EXPECT_OK(queue.Run([](const std::atomic<bool>&) { return absl::OkStatus(); }, Wanted));
}

}  // namespace
}  // namespace libreyolo::serve
