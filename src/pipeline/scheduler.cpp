#include "pipeline/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "melisma/decoding_ops.h"

namespace melisma {
namespace {

/// With wide beams a CPU's batch holds fewer windows, rather than more hypotheses than this: two
/// windows of the widest, and the spare one.
constexpr int kManySequences = 2 * ops::kMaxBeams + 1;
/// A GPU's products are bound by arithmetic long before this.
constexpr int kMostSequences = 512;
/// In windows. It doubles with each failure, so a device that stays full is seldom tried.
constexpr int kMinGrowthDelay = 4;
constexpr int kMaxGrowthDelay = 1024;

}  // namespace

Scheduler::Scheduler(const Recogniser& recogniser, int batch_size, Tally& tally)
    : recogniser_(recogniser),
      traits_(recogniser.source().device.backend().traits()),
      full_size_(batch_size),
      batch_size_(batch_size),
      tally_(tally),
      worker_([this] { work(); }) {}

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
  std::future<WindowResult> result = job.promise.get_future();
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

void Scheduler::take_turn(const std::function<void()>& work) {
  std::future<void> done;
  {
    const std::lock_guard lock(mutex_);
    done = turns_.emplace_back(std::cref(work)).get_future();
  }
  changed_.notify_one();
  done.get();
}

bool Scheduler::wants_more() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(waiting_) <= batch_size_ / 2;
}

int Scheduler::sequences_for(int windows, int width) const {
  if (!traits_.is_host) return windows * widest_;
  return std::min(windows * width, std::max(windows, kManySequences));
}

void Scheduler::allow_for(int width) {
  if (traits_.is_host || width <= widest_) return;
  widest_ = width;
  const int64_t affordable = traits_.batch_bytes / recogniser_.bytes_per_window(width);
  full_size_ = static_cast<int>(
      std::clamp<int64_t>(std::min<int64_t>(affordable, kMostSequences / width), 1, full_size_));
  batch_size_ = std::min<int>(batch_size_, full_size_);
}

void Scheduler::put_off_growth() {
  growth_delay_ = std::clamp(2 * growth_delay_, kMinGrowthDelay, kMaxGrowthDelay);
  until_growth_ = growth_delay_;
}

void Scheduler::remake_batch(int width) {
  batch_.reset();
  for (int windows = full_size_; !batch_; windows /= 2) {
    try {
      batch_ = recogniser_.make_batch({windows, sequences_for(windows, width)}, tally_);
      batch_size_ = windows;
    } catch (const OutOfMemory& error) {
      if (windows > 1) continue;
      fail(ErrorKind::device, "{}: no room to decode even one window of {} at a time: {}",
           recogniser_.source().device.info().name, recogniser_.source().path.string(),
           error.what());
    }
  }
  if (batch_size_ < full_size_) return put_off_growth();
  growth_delay_ = until_growth_ = 0;
}

void Scheduler::succeed_batch(int width) {
  // A smaller one is worth having only for beams that could never run in this one.
  const int fewest = batch_->size().sequences < width ? 1 : full_size_;
  for (int windows = full_size_; windows >= fewest && !retiring_; windows /= 2) {
    try {
      auto successor = recogniser_.make_batch({windows, sequences_for(windows, width)}, tally_);
      retiring_ = std::exchange(batch_, std::move(successor));
      batch_size_ = windows;
    } catch (const OutOfMemory&) {
      continue;
    }
  }
  if (!retiring_ || batch_size_ < full_size_) return put_off_growth();
  growth_delay_ = 0;
}

void Scheduler::suit_batch(int width) {
  if (retiring_) return;
  allow_for(width);
  const bool may_grow = until_growth_ == 0;
  if (batch_ && batch_->size().sequences >= sequences_for(batch_size_, width) &&
      (batch_size_ == full_size_ || !may_grow)) {
    return;
  }
  if (!batch_ || batch_->empty()) {
    remake_batch(width);
  } else if (may_grow) {
    succeed_batch(width);
  }
}

Scheduler::Waiting::iterator Scheduler::neediest(bool must_fit) {
  if (!batch_) return waiting_.begin();
  auto best = waiting_.end();
  int64_t fewest = INT64_MAX;
  for (auto job = waiting_.begin(); job != waiting_.end(); ++job) {
    // A live window has none, and goes before others that have none.
    const int64_t siblings = batch_->siblings_of(job->request) - job->settings().is_live;
    if (siblings >= fewest || (must_fit && !batch_->has_room_for(job->request))) continue;
    // A transcription is in one batch at a time, so that its windows are encoded in order.
    if (retiring_ && retiring_->siblings_of(job->request) > 0) continue;
    best = job;
    fewest = siblings;
  }
  return best;
}

void Scheduler::admit_waiting() {
  std::erase_if(waiting_,
                [](const WindowJob& job) { return job.request.transcription->abandoned.load(); });
  for (auto first = neediest(false); first != waiting_.end(); first = neediest(false)) {
    try {
      suit_batch(first->request.transcription->settings.width());
    } catch (...) {
      first->promise.set_exception(std::current_exception());
      first->request.transcription->doorbell.ring();
      waiting_.erase(first);
      continue;
    }
    const auto job = neediest(true);
    if (job == waiting_.end()) return;
    // One that has no window in the batch is passed only so often, or it might never find room.
    if (batch_->siblings_of(first->request) == 0) {
      if (job != first && passes_ >= full_size_) return;
      passes_ = job == first ? 0 : passes_ + 1;
    }
    batch_->admit(std::move(*job));
    waiting_.erase(job);
    until_growth_ = std::max(until_growth_ - 1, 0);
  }
}

void Scheduler::work() {
  const auto is_busy = [&] { return batch_ && !batch_->empty(); };
  while (true) {
    std::packaged_task<void()> turn;
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] {
        return stopping_ || !waiting_.empty() || !turns_.empty() || is_busy() || retiring_;
      });
      if (stopping_) return;
      admit_waiting();
      if (!turns_.empty()) {
        turn = std::move(turns_.front());
        turns_.pop_front();
      }
    }
    if (turn.valid()) turn();
    if (is_busy()) batch_->advance();
    if (retiring_) {
      retiring_->advance();
      if (retiring_->empty()) retiring_.reset();
    }
  }
}

}  // namespace melisma
