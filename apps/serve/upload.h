#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "melisma/audio.h"
#include "request.h"

namespace melisma::serve {

/// Bytes that threads borrow.
class Allowance {
 public:
  explicit Allowance(int64_t bytes) : left_(bytes) {}

  /// All of them, or none.
  [[nodiscard]] bool take(int64_t bytes);
  void give_back(int64_t bytes) { left_ += bytes; }

 private:
  std::atomic<int64_t> left_;
};

/// What all uploads together may hold. Only bytes that have arrived count.
struct UploadSpace {
  explicit UploadSpace(int64_t total_bytes) : total(total_bytes) {}

  Allowance memory{128 << 20};
  Allowance total;  ///< In memory and in files.
};

/// One request's audio file: in memory while it is small and there is room, and otherwise in a
/// nameless temporary file.
class Upload {
 public:
  /// `stated_bytes` is the most that will come, or 0 if that is unknown.
  Upload(UploadSpace& space, uint64_t stated_bytes);
  Upload(const Upload&) = delete;
  ~Upload() { clear(); }

  /// Throws ApiError if there is no room, or the file cannot be written.
  void append(std::string_view bytes);
  /// Lasts until the upload changes. Throws Error (audio) if it is empty.
  std::unique_ptr<AudioSource> open(const std::string& name, const WarningHandler& warn,
                                    const AudioOptions& options) const;
  std::string bytes() const;
  void clear();

 private:
  void spill(std::string_view more);
  void release_memory();

  UploadSpace& space_;
  /// Mapped, because the heap would keep the pages; only those that are written take memory.
  std::span<char> memory_;
  int64_t in_memory_ = 0;
  int file_ = -1;
  int64_t size_ = 0;
};

/// The request's audio. Opening it, or else reading it if its header understates its length, throws
/// ApiError if it is longer than `max_seconds`, or the channels and tracks that the request asks to
/// have heard apart are together.
std::unique_ptr<AudioSource> open_limited_audio(const Upload& upload,
                                                const TranscriptRequest& request,
                                                double max_seconds, const WarningHandler& warn,
                                                const std::atomic<bool>& cancel);

}  // namespace melisma::serve
