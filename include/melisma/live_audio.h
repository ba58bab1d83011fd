// Audio as it is made: from a microphone, or as bare samples.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "melisma/audio.h"

namespace melisma {

/// Samples with no header: little-endian, with their channels interleaved.
struct PcmFormat {
  enum class Encoding { u8, s16, s24, s32, mu_law, a_law };

  Encoding encoding = Encoding::s16;
  int rate = kSampleRate;
  int channels = 1;

  bool operator==(const PcmFormat&) const = default;
};

/// Turns bytes, however they are divided, into mono samples at kSampleRate.
class MELISMA_EXPORT PcmDecoder {
 public:
  /// Throws Error (invalid_argument) unless there are 1 to 64 channels at 1 to 384 kHz.
  explicit PcmDecoder(const PcmFormat& format);
  PcmDecoder(PcmDecoder&&) noexcept;
  PcmDecoder& operator=(PcmDecoder&&) noexcept;
  ~PcmDecoder();

  /// Resampling holds back about a millisecond.
  std::vector<float> decode(std::span<const std::byte> bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A file, a pipe or, as `-`, standard input that holds such samples. Its blocks are what has come.
/// Of the options it heeds `cancel`.
MELISMA_EXPORT std::unique_ptr<AudioSource> open_pcm(const std::filesystem::path& path,
                                                     const PcmFormat& format,
                                                     const AudioOptions& options = {});

struct InputDevice {
  std::string name;  ///< Such as `alsa:hw:1`: one of libavdevice's inputs, a colon and its source.
  std::string description;
};

// These load FFmpeg's libavdevice, and throw Error (audio) if it is not installed.

MELISMA_EXPORT std::vector<InputDevice> input_devices();
/// An empty name is the system's default. It records until it is destroyed, in short blocks.
MELISMA_EXPORT std::unique_ptr<AudioSource> open_microphone(const std::string& name = {});

}  // namespace melisma
