#include "libreyolo/base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <latch>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <thread>

#include "libreyolo/base/cpu.h"
#include "libreyolo/base/files.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

TEST(ThreadPool, RunsEachIndexOnceForConcurrentCallers) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int count = 0; count < 300; ++count) {
        std::vector<int> visits(count);
        pool.ParallelFor(count, [&](int64_t index) { ++visits[index]; });
        ASSERT_EQ(visits, std::vector<int>(count, 1));
      }
    });
  }
}

TEST(ThreadPool, SleepingWorkersWakeAndFollowTheCallersFloatMode) {
  ThreadPool pool(3);
  for (const bool flushed : {true, false}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    SetDenormalsFlushed(flushed);
    std::latch all_started(3);
    pool.ParallelFor(3, [&](int64_t) {
      all_started.arrive_and_wait();
      const volatile float tiny = 1e-38f;
      EXPECT_EQ(tiny / 16 == 0, flushed);
    });
  }
}

TEST(ThreadPool, PassesOnAnExceptionAndStaysUsable) {
  ThreadPool pool(2);
  EXPECT_THROW(pool.ParallelFor(8, [](int64_t) { throw std::bad_alloc(); }), std::bad_alloc);
  std::atomic<int> calls = 0;
  pool.ParallelFor(4, [&](int64_t) { pool.ParallelFor(5, [&](int64_t) { ++calls; }); });
  EXPECT_EQ(calls, 20);
}

// Returns how many threads took part in a job of so many calls of `task`.
int ThreadsInJob(ThreadPool& pool, int tasks, const std::function<void()>& task) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  pool.ParallelFor(tasks, [&](int64_t) {
    task();
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  return static_cast<int>(threads.size());
}

void Nap() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

TEST(ThreadPool, ASharedPoolKeepsToItsOwnLimit) {
  ThreadPool large = ThreadPool::Shared(4), small = ThreadPool::Shared(2);
  std::latch all_started(4);
  EXPECT_EQ(ThreadsInJob(large, 4, [&] { all_started.arrive_and_wait(); }), 4);
  EXPECT_LE(ThreadsInJob(small, 40, Nap), 2);
}

TEST(ThreadPool, ALongJobGivesHalfOfTheWorkersToALaterOne) {
  const int half = std::max(DefaultThreadCount(), 2);
  ThreadPool first = ThreadPool::Shared(2 * half), second = ThreadPool::Shared(2 * half);
  std::atomic<int> working_for_first = 0, working_for_second = 0;
  std::atomic<bool> had_half = false;
  const auto work = [&](std::atomic<int>& working) {
    ++working;
    if (!had_half) Nap();
    if (working_for_first == half && working_for_second == half) had_half = true;
    --working;
  };
  std::jthread earlier(
      [&] { first.ParallelFor(20'000, [&](int64_t) { work(working_for_first); }); });
  while (working_for_first < 2 * half) std::this_thread::yield();
  second.ParallelFor(20'000, [&](int64_t) { work(working_for_second); });
  EXPECT_TRUE(had_half);
}

#ifndef __SANITIZE_THREAD__  // It cannot follow a child that starts threads.
TEST(ThreadPool, AForkedChildGetsItsThreadsAndCanFreeThePool) {
  const auto all_take_part = [](ThreadPool& pool) {
    std::latch all_started(3);
    return ThreadsInJob(pool, 3, [&] { all_started.arrive_and_wait(); }) == 3;
  };
  std::unique_ptr<ThreadPool> own(new ThreadPool(3)), shared(new ThreadPool(ThreadPool::Shared(3)));
  ASSERT_TRUE(all_take_part(*own) && all_take_part(*shared));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool worked = all_take_part(*own) && all_take_part(*shared);
    own.reset();
    shared.reset();
    _exit(worked ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

TEST(CpuQuota, IsTheTightestOfAGroupAndItsParents) {
  const std::filesystem::path v2 = NewTempDir(), v1 = NewTempDir();
  ASSERT_OK(WriteFile(v2 / "proc/self/cgroup", "0::/pod/job\n"));
  ASSERT_OK(WriteFile(v2 / "sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"));
  EXPECT_EQ(CpuQuota(v2), std::nullopt);
  ASSERT_OK(WriteFile(v2 / "sys/fs/cgroup/pod/cpu.max", "250000 100000\n"));
  EXPECT_EQ(CpuQuota(v2), 3);

  ASSERT_OK(WriteFile(v1 / "proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n"));
  ASSERT_OK(WriteFile(v1 / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"));
  ASSERT_OK(WriteFile(v1 / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"));
  EXPECT_EQ(CpuQuota(v1), 1);
}

}  // namespace
}  // namespace libreyolo
