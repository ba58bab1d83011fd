#include "models/batch.h"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "core/arithmetic.h"
#include "melisma/text.h"

namespace melisma {
namespace {

using Stage = WindowJob::Stage;

/// From this many slots on, an idle one costs a step next to nothing.
constexpr int kMinSlotsToSpare = 8;
/// In steps; about the tokens of 15 s of speech. A stream of short clips cannot halt a long file.
constexpr int kMaxEncodingDelay = 48;
/// On a remote device a pass waits for one window to so many searches, for so many rounds of steps.
constexpr size_t kSearchesToAWindow = 8;
constexpr int kMaxGatheringDelay = 4;

template <class T>
T take_lowest(std::set<T>& free) {
  return free.extract(free.begin()).value();
}

bool is_abandoned(const WindowJob* job) { return job->request.transcription->abandoned; }

}  // namespace

double compression_ratio(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  return static_cast<double>(text.size()) / static_cast<double>(size);
}

void WindowJob::listened(Listening listening) {
  result.listening = std::move(listening);
  request.attempt.language = result.language = likeliest(result.listening.languages);
  const bool goes_on =
      !request.language_only &&
      (!request.reviewer || request.reviewer->after_listening(result.listening, request.attempt));
  if (!goes_on) stage = Stage::done;
}

Stage WindowJob::reviewed() {
  const Attempt last = request.attempt;
  const Hypothesis& best = result.hypothesis;
  result.language = *last.language;
  result.temperature = settings().options.temperatures[last.temperature];
  result.avg_logprob = best.score / static_cast<double>(best.tokens.size() + 1);
  result.compression_ratio =
      compression_ratio(strip(request.transcription->vocabulary.decode(best.tokens)));

  Attempt& next = request.attempt;
  if (!request.reviewer || !request.reviewer->after_decoding(result, next)) return Stage::done;
  return next.shortcuts != last.shortcuts || next.levels != last.levels ? Stage::queued
                                                                        : Stage::decoding;
}

Batch::Batch(const BatchSize& size, Tally& tally, const BackendTraits& device)
    : size_(size), tally_(tally), is_remote_(!device.is_host), captures_(device.captures) {
  for (int64_t slot = 0; slot < size.slots; ++slot) free_slots_.insert(slot);
  for (int32_t sequence = 0; sequence < size.sequences; ++sequence)
    free_sequences_.insert(sequence);
}

int64_t Batch::siblings_of(const WindowRequest& request) const {
  return std::ranges::count_if(jobs_, [&](const WindowJob& job) {
    return job.request.transcription == request.transcription;
  });
}

bool Batch::has_room_for(const WindowRequest& request) const {
  const int spare = size_.slots >= kMinSlotsToSpare && siblings_of(request) > 0 ? 1 : 0;
  return std::ssize(free_slots_) > spare &&
         std::ssize(free_sequences_) >= request.transcription->settings.width() + spare;
}

void Batch::admit(WindowJob job) {
  job.slot = take_lowest(free_slots_);
  job.sequences.resize(job.settings().width());
  for (int32_t& sequence : job.sequences) sequence = take_lowest(free_sequences_);
  jobs_.push_back(std::move(job));
}

void Batch::conclude(WindowJob& job, std::function<void()> finish) {
  auto work = [&job, finish = std::move(finish)] {
    finish();
    return job.reviewed();
  };
  if (is_remote_) {
    job.review = reviewers_.start(std::move(work));
    job.stage = Stage::reviewing;
  } else {
    job.stage = work();
  }
}

void Batch::collect_reviews() {
  const bool is_idle = std::ranges::all_of(
      jobs_, [](const WindowJob& job) { return job.stage == Stage::reviewing; });
  auto patience = std::chrono::microseconds(is_idle ? 200 : 0);
  for (WindowJob* job : at(Stage::reviewing)) {
    if (job->review.wait_for(std::exchange(patience, {})) == std::future_status::ready)
      job->guard([&] { job->stage = job->review.get(); });
  }
}

int64_t Batch::padded(int64_t rows, int64_t most) const {
  if (!captures_ || rows == 1) return rows;
  return std::min(most, round_up(rows, rows > 8 ? 32 : 8));  // What tensor cores take at one price.
}

bool Batch::gathers(size_t queued) {
  const bool are_few =
      is_remote_ && queued > 0 && queued * kSearchesToAWindow < at(Stage::decoding).size();
  gathering_delay_ = are_few && gathering_delay_ < kMaxGatheringDelay ? gathering_delay_ + 1 : 0;
  return gathering_delay_ > 0;
}

std::vector<WindowJob*> Batch::at(Stage stage) {
  std::vector<WindowJob*> found;
  for (WindowJob& job : jobs_) {
    if (job.stage == stage) found.push_back(&job);
  }
  return found;
}

std::vector<WindowJob*> Batch::due_for_encoding() {
  const auto is_lone = [&](const WindowJob& job) { return siblings_of(job.request) == 1; };
  const auto is_live = [](const WindowJob& job) { return job.settings().is_live; };
  std::vector<WindowJob*> due = at(Stage::queued);
  if (std::ranges::any_of(due, [&](WindowJob* job) { return is_live(*job); })) {
    std::erase_if(due, [&](WindowJob* job) { return !is_live(*job); });
    return due;
  }
  if (gathers(due.size())) return {};
  std::stable_partition(due.begin(), due.end(), [&](WindowJob* job) { return is_lone(*job); });
  if (due.empty() || (is_lone(*due[0]) && std::ranges::none_of(jobs_, is_live))) return due;
  if (std::ranges::any_of(jobs_, is_lone) && ++encoding_delay_ <= kMaxEncodingDelay) return {};
  encoding_delay_ = 0;
  return due;
}

bool Batch::holds_up(Jobs decoding) const {
  const auto is_of_another = [&](const WindowJob* job) {
    return std::ranges::none_of(pass_, [&](const WindowJob* encoding) {
      return encoding->request.transcription == job->request.transcription;
    });
  };
  return Clock::now() - searches_moved_ > kLongestStall &&
         std::ranges::any_of(decoding, is_of_another);
}

void Batch::continue_pass() {
  {
    const Tally::Timer timer(tally_, &TranscriberStats::encoder_seconds);
    if (!encode_piece(pass_)) return;
  }
  tally_.add(&TranscriberStats::windows, std::ssize(pass_));
  std::vector<WindowJob*> encoded = std::exchange(pass_, {});
  for (WindowJob* job : encoded) job->stage = Stage::decoding;
  std::erase_if(encoded, [](const WindowJob* job) { return !job->needs_listening(); });
  if (!encoded.empty()) listen(encoded);
}

void Batch::work() {
  collect_reviews();
  if (pass_.empty()) {
    pass_ = due_for_encoding();
    if (!pass_.empty()) pass_.resize(begin_encoding(pass_));
    for (WindowJob* job : pass_) job->stage = Stage::encoding;
  }
  const std::vector<WindowJob*> decoding = at(Stage::decoding);
  if (pass_.empty() && decoding.empty()) return;
  const bool decodes = pass_.empty() || holds_up(decoding);
  decodes ? decode(decoding) : continue_pass();
  if (decodes || decoding.empty()) searches_moved_ = Clock::now();
}

void Batch::hand_back() {
  // A pass writes to the slots of all its windows, so they leave it only together.
  if (std::ranges::all_of(pass_, is_abandoned)) {
    for (WindowJob* job : std::exchange(pass_, {})) job->stage = Stage::queued;
  }
  jobs_.remove_if([&](WindowJob& job) {
    const bool is_in_use = job.stage == Stage::encoding || job.stage == Stage::reviewing;
    if (is_in_use || (job.stage != Stage::done && !is_abandoned(&job))) return false;
    vacate(job.slot);
    free_slots_.insert(job.slot);
    free_sequences_.insert(job.sequences.begin(), job.sequences.end());
    if (job.stage != Stage::done) return true;
    job.failure ? job.promise.set_exception(job.failure)
                : job.promise.set_value(std::move(job.result));
    job.request.transcription->doorbell.ring();
    return true;
  });
}

void Batch::advance() noexcept {
  try {
    work();
  } catch (...) {  // The device failed, which concerns them all.
    pass_.clear();
    for (WindowJob& job : jobs_) {
      if (job.stage != Stage::done && job.stage != Stage::reviewing) job.guard([] { throw; });
    }
  }
  hand_back();
}

}  // namespace melisma
