#include "emulator/machine.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "emulator/journal.h"

namespace melisma::simt {
namespace {

/// Runs after all exit handlers.
[[gnu::destructor]] void require_all_released() {
  const Machine& state = machine();
  if (state.was_called_late || (state.handles == 0 && state.allocations.empty())) return;
  std::fputs("emulator: a handle or an allocation was not released\n", stderr);
  std::_Exit(1);
}

}  // namespace

Machine& machine() {
  static Machine& only = *new Machine;
  return only;
}

int& contexts_pushed() {
  thread_local int count = 0;
  return count;
}

std::span<unsigned char> Machine::memory_from(const void* address) const {
  auto* start = static_cast<unsigned char*>(const_cast<void*>(address));
  const auto after = allocations.upper_bound(start);
  if (after == allocations.begin()) return {};
  unsigned char* end = std::prev(after)->first + std::prev(after)->second;
  return start < end ? std::span(start, end) : std::span<unsigned char>();
}

void Machine::note(std::string event) {
  if (journal) journal->push_back(std::move(event));
}

CUresult Machine::submit(CUstream stream, Work work, std::string event) {
  if (!streams.contains(stream)) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture) {
    stream->capture->works.push_back(std::move(work));
    return stream->capture->is_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  }
  note(std::move(event));
  stream->pending.emplace_back([this, work = std::move(work)] { run(work, false); });
  return CUDA_SUCCESS;
}

void Machine::run(const Work& work, bool is_faulty) const {
  const auto memory_of = [&](const void* address) {
    const std::span<unsigned char> memory = memory_from(address);
    if (memory.empty()) throw std::logic_error(work.name + " was given memory that is not there");
    return memory;
  };
  for (const void* source : work.sources) memory_of(source);
  std::map<unsigned char*, std::vector<unsigned char>> before;
  for (void* target : work.targets) {
    const std::span<unsigned char> memory = memory_of(target);
    if (is_faulty || work.name == fault) before[memory.data()].assign(memory.begin(), memory.end());
  }
  work.run();
  for (const auto& [now, old] : before) {
    for (size_t i = 0; i < old.size(); ++i) now[i] ^= now[i] != old[i] ? 0x20 : 0;
  }
}

CUresult Machine::drain(CUstream stream, const std::function<bool()>& goes_on) {
  note("wait");
  while (!stream->pending.empty() && goes_on()) {
    const std::function<void()> next = std::move(stream->pending.front());
    stream->pending.pop_front();
    try {
      next();
    } catch (const std::logic_error& error) {
      std::fprintf(stderr, "emulator: %s\n", error.what());
      stream->has_failed = true;
    }
  }
  return stream->has_failed ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult Machine::outside_capture(CUstream stream) {
  if (!stream->capture) return CUDA_SUCCESS;
  stream->capture->is_broken = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult Machine::unsafe_call() const {
  for (CUstream stream : streams) {
    if (!stream->capture || stream->capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (stream->capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        stream->capture->thread == std::this_thread::get_id()) {
      return outside_capture(stream);
    }
  }
  return CUDA_SUCCESS;
}

CUresult Machine::device_wait() const {
  CUresult status = CUDA_SUCCESS;
  for (CUstream stream : streams) {
    if (stream->capture) status = outside_capture(stream);
  }
  return status;
}

}  // namespace melisma::simt

void melisma_emulator_take_journal(std::vector<std::string>& events) {
  melisma::simt::Machine& state = melisma::simt::machine();
  const std::lock_guard lock(state.mutex);
  if (state.journal) events = std::move(*state.journal);
  state.journal.emplace();
}
