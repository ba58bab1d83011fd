// The state behind the stand-ins for libcuda.so.1 and libcublasLt.so: one device, the emulator.
//
// They are strict where the real ones may be lenient: calls need a current context, new memory
// holds garbage, work is put off until it is waited for, and whatever is still held at exit fails
// the process. docs/backends.md lists the variables that they read.
#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "emulator/simt.h"

namespace melisma::simt {

/// A kernel or a product, with its arguments.
struct Work {
  std::string name;
  std::function<void()> run = {};
  /// Each must lie in an allocation when the work runs.
  std::vector<const void*> sources = {};
  std::vector<void*> targets = {};
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  std::vector<Work> works = {};
  bool is_broken = false;
};

}  // namespace melisma::simt

struct CUstream_st {
  std::deque<std::function<void()>> pending;
  std::optional<melisma::simt::Capture> capture;
  bool has_failed = false;
};

namespace melisma::simt {

struct Machine {
  static constexpr size_t kUsualCapacity = size_t{4} << 30U;

  /// The allocation in which an address lies, from there on; empty if there is none.
  std::span<unsigned char> memory_from(const void* address) const;
  void note(std::string event);

  /// Queues the work, or adds it to the stream's capture.
  CUresult submit(CUstream stream, Work work, std::string event);
  /// A faulty run spoils every byte that it changes. Throws std::logic_error at a stray address.
  void run(const Work& work, bool is_faulty) const;
  /// Runs a stream's work for as long as the condition holds.
  CUresult drain(CUstream stream, const std::function<bool()>& goes_on);

  /// For a call that a capture cannot take in: refuses it, and breaks the capture, if there is one.
  static CUresult outside_capture(CUstream stream);
  /// The same for a call that captures forbid to some threads, unless they are relaxed.
  CUresult unsafe_call() const;
  /// The same for a call that waits for the whole device, which no capture survives.
  CUresult device_wait() const;

  std::mutex mutex;
  Order order = Order::forward;
  std::string fault;
  size_t capacity = kUsualCapacity;
  bool has_pools = true;

  bool is_started = false;
  bool has_shut_down = false;
  bool was_called_late = false;  // Then what is still held could not be released.
  int handles = 0;
  size_t used = 0;
  std::map<unsigned char*, size_t> allocations;
  std::set<CUstream> streams;
  std::optional<std::vector<std::string>> journal;
};

/// It outlives every static object.
Machine& machine();
/// Of the calling thread.
int& contexts_pushed();

/// Calls `action` with the machine, locked, if the thread has a context.
template <class Action>
CUresult in_context(Action action) {
  if (contexts_pushed() == 0) return CUDA_ERROR_INVALID_CONTEXT;
  const std::lock_guard lock(machine().mutex);
  return action(machine());
}

/// Hands out an object that must be given back.
template <class Object>
CUresult create(Machine& state, Object** handle, Object object = {}) {
  *handle = new Object(std::move(object));
  ++state.handles;
  return CUDA_SUCCESS;
}

template <class Object>
CUresult destroy(Object* handle) {
  return in_context([&](Machine& state) {
    delete handle;
    --state.handles;
    return CUDA_SUCCESS;
  });
}

}  // namespace melisma::simt
