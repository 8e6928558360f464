#include "libreyolo/base/thread_pool.h"

#include <atomic>
#include <latch>
#include <new>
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
