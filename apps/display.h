#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>

#include "console.h"
#include "melisma/transcript.h"

namespace melisma::cli {

/// With its times and a line break; empty if it has no text, or was not spoken.
std::string segment_line(const Segment& segment);

/// What the user sees of jobs that run at once: their segments in the order of the jobs, and one
/// progress line for them all. The first unfinished job's segments are printed as they come, and
/// the others' are held back. Any thread may call; each job, from 0, must be started and finished.
class Display {
 public:
  /// With `headings`, a job's segments follow a line with its name.
  Display(Console& console, size_t jobs, bool headings);

  void start(size_t job, const std::string& name);
  void segment(size_t job, const Segment& segment);
  void progress(size_t job, double seconds, std::optional<double> duration);
  /// `note` is shown after the job's segments, and only where progress is.
  void finish(size_t job, std::string note);

  /// Becomes true when standard output stops taking text; output_failure then says why.
  const std::atomic<bool>& output_failed() const { return output_failed_; }
  std::error_code output_failure() const { return output_failure_; }

 private:
  struct Pending {
    std::string heading;  // Until the first segment.
    std::string text;
    std::string note;
    double seconds = 0;
    double fraction = 0;
    bool finished = false;
  };

  void release();
  void draw_progress(bool fraction_known);

  Console& console_;
  const size_t jobs_;
  const bool headings_;

  std::mutex mutex_;
  std::map<size_t, Pending> pending_;
  size_t next_ = 0;  // The job whose segments are printed at once.
  size_t finished_ = 0;
  double seconds_ = 0;    // Of audio, over all jobs.
  double fractions_ = 0;  // Summed over all jobs.
  std::error_code output_failure_;
  std::atomic<bool> output_failed_ = false;
};

}  // namespace melisma::cli
