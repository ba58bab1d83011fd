#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "melisma/error.h"

namespace melisma {

inline constexpr int kSampleRate = 16000;

/// Mono samples at kSampleRate, nominally within [-1, 1], read once from start to end.
class AudioSource {
 public:
  virtual ~AudioSource() = default;

  /// Fills `samples` and returns their number, which is less than asked for only at the end.
  virtual size_t read(std::span<float> samples) = 0;
  /// An estimate in seconds, for showing progress, where there is one.
  virtual std::optional<double> expected_duration() const { return {}; }
};

/// Opens any audio or video that FFmpeg reads, from a file, a pipe or, as `-`, standard input.
/// Damage part-way through is reported to `warn`, and what can be read is still given.
std::unique_ptr<AudioSource> open_audio(const std::filesystem::path& path,
                                        const WarningHandler& warn = {});

/// The same for a file's bytes, which must outlive the source. `name` starts each message, and is
/// never opened. Whatever the bytes hold, nothing else is read: no file and no URL.
std::unique_ptr<AudioSource> open_audio(std::span<const std::byte> bytes, const std::string& name,
                                        const WarningHandler& warn = {});

}  // namespace melisma
