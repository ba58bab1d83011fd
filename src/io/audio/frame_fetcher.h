#pragma once

#include <deque>
#include <future>

#include "core/helpers.h"
#include "io/audio/timed_frames.h"

namespace melisma::io {

/// Gives a stream's frames. Once a file has proved long, another thread decodes the next few
/// seconds of it while its reader resamples these. A pipe, which may stall, is decoded on the
/// reader's.
class FrameFetcher {
 public:
  explicit FrameFetcher(TimedFrames frames) : frames_(std::move(frames)), name_(frames_.name()) {}
  FrameFetcher(const FrameFetcher&) = delete;

  // As TimedFrames'.
  const std::string& name() const { return name_; }
  TimedFrames::Timed next();
  std::optional<std::string> defect() const { return frames_.defect(); }

 private:
  using Run = std::deque<TimedFrames::Timed>;

  /// At the end, the last has no frame.
  Run decode_run();

  TimedFrames frames_;
  std::string name_;
  double seconds_ = 0;
  Run ready_;
  std::future<Run> coming_;  // While it is valid, the helper has `frames_`.
  Helpers helper_{1};
};

}  // namespace melisma::io
