#include "emulator/simt.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>
#include <vector>

namespace melisma::simt {
namespace {

using boost::context::fiber;

/// No power of two, or the tops of all stacks would contend for the same sets of the caches.
constexpr size_t kStackBytes = (64 << 10) + 320;

enum class Wait { none, barrier, shuffle, finished };

struct Thread {
  int index = 0;
  Wait wait = Wait::none;
  int site = 0;
  std::span<const std::byte> offered;
  const std::byte* received = nullptr;
  std::vector<std::function<void()>> put_off;
  fiber scheduler;
  fiber own;  // Last, so that an abandoned thread unwinds while the rest is whole.
};

// In a shared library, the usual model costs a call at every use.
[[gnu::tls_model("initial-exec")]] thread_local Thread* running = nullptr;

void suspend(Wait wait, int site) {
  Thread& thread = *running;
  thread.wait = wait;
  thread.site = site;
  thread.scheduler = std::move(thread.scheduler).resume();
}

/// What all the threads wait for.
Wait common_wait(std::span<const Thread> threads) {
  for (const Thread& thread : threads) {
    if (thread.wait != threads[0].wait || thread.site != threads[0].site) {
      throw std::logic_error("threads diverged at a barrier or a shuffle");
    }
  }
  return threads[0].wait;
}

int in_order(Order order, int step, int count) {
  return order == Order::forward ? step : count - 1 - step;
}

/// Runs a warp to its next barrier or to its end.
void run_warp(std::span<Thread> warp, Order order) {
  alignas(std::max_align_t) std::array<std::byte, kWarpSize * kMostExchangedBytes> exchanged;
  while (true) {
    for (int step = 0; step < kWarpSize; ++step) {
      running = &warp[in_order(order, step, kWarpSize)];
      running->own = std::move(running->own).resume();
    }
    if (common_wait(warp) != Wait::shuffle) return;
    std::byte* end = exchanged.data();
    for (Thread& thread : warp) {
      end = std::ranges::copy(thread.offered, end).out;
      thread.received = exchanged.data();
    }
  }
}

}  // namespace

void run_group(int threads, Order order, const std::function<void()>& body) {
  thread_local const boost::context::pooled_fixedsize_stack stacks(kStackBytes);
  std::vector<Thread> group(threads);
  for (int index = 0; index < threads; ++index) {
    Thread& thread = group[index];
    thread.index = index;
    thread.own = fiber(std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks),
                       [&thread, &body](fiber&& scheduler) {
                         thread.scheduler = std::move(scheduler);
                         body();
                         thread.wait = Wait::finished;
                         thread.site = 0;
                         return std::move(thread.scheduler);
                       });
  }
  const int warps = threads / kWarpSize;
  do {
    for (int step = 0; step < warps; ++step) {
      run_warp(std::span(group).subspan(in_order(order, step, warps) * kWarpSize, kWarpSize),
               order);
    }
  } while (common_wait(group) != Wait::finished);
  if (std::ranges::any_of(group, [](const Thread& thread) { return !thread.put_off.empty(); })) {
    throw std::logic_error("a thread ended with copies under way");
  }
}

int thread_index() { return running->index; }

void barrier(int site) { suspend(Wait::barrier, site); }

const void* exchange_bytes(const void* offered, size_t size, int site) {
  running->offered = {static_cast<const std::byte*>(offered), size};
  suspend(Wait::shuffle, site);
  return running->received;
}

void put_off(std::function<void()> action) { running->put_off.push_back(std::move(action)); }

void catch_up() {
  for (const auto& action : running->put_off) action();
  running->put_off.clear();
}

}  // namespace melisma::simt
