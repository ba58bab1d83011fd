#include "console.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "melisma/text.h"

namespace melisma::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr std::chrono::milliseconds kRedrawInterval(100);
constexpr int kBarWidth = 24;

bool is_terminal(int stream) {
  const char* kind = std::getenv("TERM");
  return isatty(stream) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::error_code write_all(int stream, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(stream, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {  // The parent made the stream non-blocking.
      pollfd ready{stream, POLLOUT, 0};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return {errno, std::generic_category()};
    }
  }
  return {};
}

Console::Console(bool want_progress)
    : shows_progress_(want_progress && is_terminal(STDERR_FILENO)) {}

std::error_code Console::print(std::string_view text) {
  return write_above_progress(STDOUT_FILENO, text);
}

void Console::note(std::string_view line) {
  write_above_progress(STDERR_FILENO, on_one_line(line) + '\n');
}

void Console::warning(std::string_view message) {
  note(fmt::format("melisma: warning: {}", message));
}

void Console::error(std::string_view message) { note(fmt::format("melisma: {}", message)); }

void Console::progress(std::optional<double> fraction, std::string_view label) {
  if (!shows_progress_) return;
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!progress_line_.empty() && now - drawn_at_ < kRedrawInterval) return;
  drawn_at_ = now;

  progress_line_ = label;
  if (fraction) {
    const std::string filled(static_cast<size_t>(*fraction * kBarWidth), '#');
    progress_line_ = fmt::format("{:3}% [{:<{}}] {}", static_cast<int>(*fraction * 100), filled,
                                 kBarWidth, label);
  }
  // A line that wrapped could not be erased.
  progress_line_.resize(std::min(progress_line_.size(), terminal_columns() - 1));
  write_all(STDERR_FILENO, fmt::format("{}{}", kEraseLine, progress_line_));
}

void Console::caption(std::string_view settled, std::string_view tail) {
  if (!shows_progress_) return;
  const std::string dimmed = on_one_line(tail);
  const std::string line = on_one_line(settled) + dimmed;
  const std::string_view shown = last_columns(strip_start(line), terminal_columns() - 1);
  const size_t plain = shown.size() - std::min(shown.size(), dimmed.size());
  const std::lock_guard lock(mutex_);
  progress_line_ = fmt::format("{}\033[2m{}\033[0m", shown.substr(0, plain), shown.substr(plain));
  write_all(STDERR_FILENO, fmt::format("{}{}", kEraseLine, progress_line_));
}

void Console::clear_progress() {
  const std::lock_guard lock(mutex_);
  if (!progress_line_.empty()) write_all(STDERR_FILENO, kEraseLine);
  progress_line_.clear();
}

void Console::abandon_progress() const {
  if (shows_progress_) write_all(STDERR_FILENO, kEraseLine);
}

std::error_code Console::write_above_progress(int stream, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (!progress_line_.empty()) write_all(STDERR_FILENO, kEraseLine);
  const std::error_code failure = write_all(stream, text);
  write_all(STDERR_FILENO, progress_line_);
  return failure;
}

}  // namespace melisma::cli
