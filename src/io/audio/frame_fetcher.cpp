#include "io/audio/frame_fetcher.h"

#include "io/audio/frame_edits.h"

namespace melisma::io {
namespace {

constexpr double kLongSeconds = 30;
/// A run ends at either: 5 s of usual stereo.
constexpr int64_t kRunSamples = 1 << 19;
constexpr size_t kRunFrames = 1024;

}  // namespace

FrameFetcher::Run FrameFetcher::decode_run() {
  Run run;
  for (int64_t samples = 0; samples < kRunSamples && run.size() < kRunFrames;) {
    const AVFrame* frame = run.emplace_back(frames_.next()).frame.get();
    if (frame == nullptr) break;
    samples += int64_t{frame->nb_samples} * frame->ch_layout.nb_channels;
  }
  return run;
}

TimedFrames::Timed FrameFetcher::next() {
  if (ready_.empty()) {
    if (coming_.valid()) {
      ready_ = coming_.get();
    } else {
      ready_.push_back(frames_.next());
    }
    if (ready_.back().frame && seconds_ > kLongSeconds && frames_.is_of_a_file())
      coming_ = helper_.start([this] { return decode_run(); });
  }
  TimedFrames::Timed timed = std::move(ready_.front());
  ready_.pop_front();
  if (timed.frame) seconds_ += seconds_of(*timed.frame);
  return timed;
}

}  // namespace melisma::io
