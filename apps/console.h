#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace melisma::cli {

/// Writes every byte to a file descriptor, or says why not.
std::error_code write_all(int stream, std::string_view text);

/// Standard output and standard error, shared between threads, with a progress line kept below
/// whatever else is printed. Nothing is buffered, so a signal never cuts a line in two.
class Console {
 public:
  /// Progress is shown if it is wanted and standard error is a terminal.
  explicit Console(bool want_progress = false);
  ~Console() { clear_progress(); }

  /// To standard output, as it is.
  std::error_code print(std::string_view text);

  /// These write one line to standard error.
  void note(std::string_view line);
  void warning(std::string_view message);
  void error(std::string_view message);

  bool shows_progress() const { return shows_progress_; }
  /// `fraction` is within [0, 1], if it is known. `label` is ASCII.
  void progress(std::optional<double> fraction, std::string_view label);
  /// In its place, as much of the end of these as fits, with the tail dimmed.
  void caption(std::string_view settled, std::string_view tail);
  void clear_progress();
  /// For a process about to die: does not wait for a thread that is stuck printing.
  void abandon_progress() const;

 private:
  std::error_code write_above_progress(int stream, std::string_view text);

  const bool shows_progress_;
  std::mutex mutex_;
  std::string progress_line_;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace melisma::cli
