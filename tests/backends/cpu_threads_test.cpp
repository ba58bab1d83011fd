#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "backends/cpu/context.h"
#include "melisma/ops.h"

namespace melisma::cpu {
namespace {

using namespace std::chrono_literals;

// The counts are not atomic, so a sanitizer also sees a job that overlaps the next.
TEST(ThreadPool, RunsEachTaskOnceInJobAfterJob) {
  for (const int threads : {1, 2, 7}) {
    Context context(threads);
    for (int job = 0; job < 3000; ++job) {
      std::vector<int> runs(job % 23);
      context.parallel_for(std::ssize(runs), [&](int64_t task, int) { ++runs[task]; });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs))
          << threads << " threads, job " << job;
    }
  }
}

// Each task waits for all the others to start, so the job ends only if every worker takes one.
TEST(ThreadPool, WakesEveryWorkerUnderItsOwnNumber) {
  constexpr int kThreads = 4;
  Context context(kThreads);
  for (const auto pause : {0us, 200us, 300us, 400us, 20000us}) {
    std::this_thread::sleep_for(pause);  // Around the time at which idle workers fall asleep.
    std::atomic<int> started = 0;
    std::vector<int> numbers(kThreads);
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    context.parallel_for(kThreads, [&](int64_t task, int thread) {
      numbers[task] = thread;
      ++started;
      while (started < kThreads && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      }
    });
    std::ranges::sort(numbers);
    ASSERT_EQ(numbers, (std::vector{0, 1, 2, 3}));
  }
}

TEST(RunApart, GivesEachLaneOneTaskAtATimeAndPassesOnAFailure) {
  const Device device = Device::open("cpu", {.threads = 3});
  std::vector<Tensor> sums;
  for (int lane = 0; lane < device.backend().traits().lanes; ++lane)
    sums.push_back(Tensor::from(device, {1}, std::array{0.0F}));
  const auto add = [&](int64_t task, int lane) {
    ops::add(sums.at(lane), Tensor::from(device, {1}, std::array{static_cast<float>(task)}),
             sums[lane]);
    if (task == 100) throw OutOfMemory("no room");
  };
  device.backend().run_apart(100, add);
  ops::add_n(sums, sums[0]);
  EXPECT_EQ(sums[0].to_floats()[0], 4950);
  EXPECT_THROW(device.backend().run_apart(101, add), OutOfMemory);
}

TEST(ThreadPool, StopsRightAfterStartingOrWorking) {
  std::atomic<int> tasks = 0;
  for (int round = 0; round < 100; ++round) {
    Context(3).parallel_for(round % 2 * 4, [&](int64_t, int) { ++tasks; });
  }
  EXPECT_EQ(tasks, 200);
}

// layer_norm of f16 goes through the scratch space that all callers share.
TEST(CpuDevice, ServesSeveralCallersAtOnce) {
  const Device device = Device::open("cpu", {.threads = 3});
  const auto work = [&](int caller) {
    const Tensor gain = Tensor::empty(device, {512});
    const Tensor x = Tensor::empty(device, {100 + caller, 512}, DType::f16);
    ops::fill(1, gain);
    ops::fill(0, x);
    for (int round = 0; round < 40; ++round) {
      ops::fill(static_cast<float>(round), x.select(1, round * (caller + 1)));
      ops::layer_norm(x, gain, gain, x);
    }
    return x.to_floats();
  };
  std::vector<std::vector<float>> results(4);
  {
    std::vector<std::future<void>> callers;
    callers.reserve(results.size());
    for (int caller = 0; caller < 4; ++caller) {
      callers.push_back(
          std::async(std::launch::async, [&, caller] { results[caller] = work(caller); }));
    }
    for (std::future<void>& caller : callers) caller.get();
  }
  for (int caller = 0; caller < 4; ++caller) EXPECT_TRUE(results[caller] == work(caller));
}

TEST(CpuDevice, RefusesAbsurdThreadCounts) {
  EXPECT_THROW(Device::open("cpu", {.threads = -1}), Error);
  EXPECT_THROW(Device::open("cpu", {.threads = 100'000}), Error);
}

}  // namespace
}  // namespace melisma::cpu
