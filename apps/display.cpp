#include "display.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "melisma/text.h"

namespace melisma::cli {
namespace {

std::string label_of(const Segment& segment) {
  std::string label;
  if (segment.track) label += fmt::format("[track {}] ", *segment.track);
  if (segment.channel) label += fmt::format("[channel {}] ", *segment.channel);
  if (!segment.speaker.empty()) label += segment.speaker + ": ";
  return label;
}

}  // namespace

std::string segment_line(const Segment& segment) {
  const std::string text(strip(on_one_line(segment.text)));
  if (text.empty() || is_unspoken(segment)) return {};
  return fmt::format("[{} --> {}]  {}{}\n", clock_time(segment.start), clock_time(segment.end),
                     label_of(segment), text);
}

Display::Display(Console& console, size_t jobs, bool headings)
    : console_(console), jobs_(jobs), headings_(headings) {
  draw_progress(true);
}

void Display::start(size_t job, const std::string& name) {
  const std::lock_guard lock(mutex_);
  pending_[job].heading = headings_ ? fmt::format("==> {} <==\n", on_one_line(name)) : "";
}

void Display::segment(size_t job, const Segment& segment) {
  const std::string line = segment_line(segment);
  if (line.empty()) return;
  const std::lock_guard lock(mutex_);
  Pending& pending = pending_[job];
  pending.text += std::exchange(pending.heading, {}) + line;
  release();
}

void Display::progress(size_t job, double seconds, std::optional<double> duration) {
  const std::lock_guard lock(mutex_);
  Pending& pending = pending_[job];
  const double fraction = duration > 0 ? std::min(seconds / *duration, 1.0) : 0;
  seconds_ += seconds - std::exchange(pending.seconds, seconds);
  fractions_ += fraction - std::exchange(pending.fraction, fraction);
  draw_progress(jobs_ > 1 || duration > 0);
}

void Display::finish(size_t job, std::string note) {
  const std::lock_guard lock(mutex_);
  Pending& pending = pending_[job];
  pending.note = std::move(note);
  pending.finished = true;
  fractions_ += 1 - pending.fraction;
  ++finished_;
  release();
  draw_progress(true);
}

void Display::release() {
  for (auto head = pending_.find(next_); head != pending_.end(); head = pending_.find(++next_)) {
    Pending& pending = head->second;
    const std::string text = std::exchange(pending.text, {});
    if (!text.empty() && !output_failure_) {
      output_failure_ = console_.print(text);
      output_failed_ = static_cast<bool>(output_failure_);
    }
    if (!pending.finished) return;
    if (!pending.note.empty() && console_.shows_progress()) console_.note(pending.note);
    pending_.erase(head);
  }
}

void Display::draw_progress(bool fraction_known) {
  const std::string time = clock_time(seconds_);
  std::string label = time.substr(0, time.find('.')) + " of audio";
  if (jobs_ > 1) label += fmt::format(", {} of {} files", finished_, jobs_);
  const double fraction = std::clamp(fractions_ / jobs_, 0.0, 1.0);
  console_.progress(fraction_known ? std::optional(fraction) : std::nullopt, label);
}

}  // namespace melisma::cli
