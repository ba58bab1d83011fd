#include "pipeline/scheduler.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"

namespace melisma {
namespace {

/// With wide beams a batch holds fewer windows, rather than more hypotheses than this.
constexpr int kManySequences = 64;

int sequences_for(int windows, int width) {
  return std::min(windows * width, std::max(windows, kManySequences));
}

}  // namespace

Scheduler::Scheduler(const Network& network, int batch_size, Tally& tally)
    : network_(network), batch_size_(batch_size), tally_(tally), worker_([this] { work(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  worker_.join();
}

std::future<WindowResult> Scheduler::submit(WindowRequest request) {
  WindowJob job{std::move(request)};
  std::future<WindowResult> result = job.result.get_future();
  {
    const std::lock_guard lock(mutex_);
    // The parts of a split window hold up their transcription's text, so they pass its later ones.
    const auto later = std::ranges::find_if(waiting_, [&](const WindowJob& other) {
      return other.request.transcription == job.request.transcription &&
             other.request.start > job.request.start;
    });
    waiting_.insert(later, std::move(job));
  }
  changed_.notify_one();
  return result;
}

bool Scheduler::wants_more() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(waiting_) <= batch_size_ / 2;
}

void Scheduler::make_batch(int width) {
  batch_.reset();
  for (int windows = batch_size_; !batch_; windows /= 2) {
    try {
      batch_ =
          std::make_unique<WindowBatch>(network_, windows, sequences_for(windows, width), tally_);
      batch_size_ = windows;
    } catch (const OutOfMemory& error) {
      if (windows > 1) continue;
      fail(ErrorKind::device, "{}: no room to decode even one window of {} at a time: {}",
           network_.device.info().name, network_.source, error.what());
    }
  }
}

void Scheduler::admit_waiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    bring_neediest_forward();
    WindowJob& job = waiting_.front();
    if (job.request.transcription->abandoned) continue;
    const int width = job.request.transcription->settings.width();
    if (!batch_ || (batch_->empty() && batch_->sequences() < sequences_for(batch_size_, width))) {
      try {
        make_batch(width);
      } catch (...) {
        job.result.set_exception(std::current_exception());
        continue;
      }
    }
    if (!batch_->has_room_for(job.request)) return;
    batch_->add(std::move(job));
  }
}

void Scheduler::bring_neediest_forward() {
  if (!batch_) return;
  const auto neediest = std::ranges::min_element(
      waiting_, {}, [&](const WindowJob& job) { return batch_->siblings_of(job.request); });
  std::rotate(waiting_.begin(), neediest, neediest + 1);
}

void Scheduler::work() {
  const auto is_busy = [&] { return batch_ && !batch_->empty(); };
  while (true) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || !waiting_.empty() || is_busy(); });
      if (stopping_) return;
      admit_waiting();
    }
    if (is_busy()) batch_->advance();
  }
}

}  // namespace melisma
