#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "melisma/error.h"
#include "melisma/export.h"

namespace melisma {

inline constexpr int kSampleRate = 16000;

/// The part of a file that some audio came from, where parts are heard apart. Both count from 0.
struct AudioOrigin {
  std::optional<int> track = {};    ///< Among the audio tracks; set only if several are read.
  std::optional<int> channel = {};  ///< Unset for a mix. In stereo, 0 is the left.

  auto operator<=>(const AudioOrigin&) const = default;
};

/// Up to a few seconds of mono samples at kSampleRate.
struct AudioBlock {
  AudioOrigin origin = {};
  int64_t start = 0;  ///< In samples, on the clock that a player shows.
  std::vector<float> samples = {};

  int64_t end() const { return start + std::ssize(samples); }
};

enum class Fidelity {
  exact,      ///< A file's samples are neither rounded nor clipped.
  reference,  ///< At ordinary levels they are 16-bit, as openai/whisper hears them.
};

/// Mono samples at kSampleRate, nominally within [-1, 1], read once from start to end by either
/// `read` or `read_block`, at one fidelity. A source of your own needs only `read`.
class MELISMA_EXPORT AudioSource {
 public:
  virtual ~AudioSource() = default;

  /// Fills `samples` and returns their number, which is less than asked for only at the end.
  /// Tracks and channels are mixed, and holes are zeros. A file has Fidelity::reference.
  virtual size_t read(std::span<float> samples) = 0;

  /// The next block, or false at the end. No block starts before the one before it, and those of
  /// one origin never overlap. Where an origin has no block, it is silent. The audio lasts until
  /// the latest end of a block, which may be an empty one.
  virtual bool read_block(AudioBlock& block, Fidelity /*fidelity*/) {
    if (ended_) return false;
    block.origin = {};
    block.start = position_;
    block.samples.resize(kBlockSamples);
    block.samples.resize(std::min(read(block.samples), kBlockSamples));
    ended_ = block.samples.size() < kBlockSamples;
    position_ = block.end();
    return true;
  }

  /// An estimate in seconds, for showing progress, where there is one.
  virtual std::optional<double> expected_duration() const { return {}; }

  /// Sets what `stalled` calls. Transcriber::transcribe does, to hand out results meanwhile.
  void on_stall(std::function<void()> handler) { on_stall_ = std::move(handler); }

 protected:
  /// A source that waits for its audio, as on a pipe, calls this every few hundredths of a second,
  /// and lets what it throws pass. Otherwise finished text and a cancel wait with it.
  void stalled() const {
    if (on_stall_) on_stall_();
  }

 private:
  static constexpr size_t kBlockSamples = 40960;

  std::function<void()> on_stall_;
  int64_t position_ = 0;
  bool ended_ = false;
};

enum class Channels {
  automatic,  ///< Apart where they carry different speech, as in a call; otherwise together.
  mix,        ///< All together, even where a film has its dialogue in the centre.
  split,      ///< Each apart, if there are several.
};

/// What to listen to in a file; see docs/audio.md.
struct AudioOptions {
  /// A number from 0, a language, or `all`. Empty is the default track, unless that is silent.
  std::string track = {};
  Channels channels = Channels::automatic;
  /// Once true, a wait for a pipe ends with Error (cancelled). It must outlive the source.
  const std::atomic<bool>* cancel = nullptr;
  /// For a pipe that is written as people speak: blocks are short, and nothing looks ahead, so
  /// `automatic` channels are mixed.
  bool live = false;
};

/// Opens any audio or video that FFmpeg reads, from a file, a pipe or, as `-`, standard input.
/// Damage part-way through is reported to `warn`, and what can be read is still given.
MELISMA_EXPORT std::unique_ptr<AudioSource> open_audio(const std::filesystem::path& path,
                                                       const WarningHandler& warn = {},
                                                       const AudioOptions& options = {});

/// The same for a file's bytes, which must outlive the source. `name` starts each message, and is
/// never opened. Whatever the bytes hold, nothing else is read: no file and no URL.
MELISMA_EXPORT std::unique_ptr<AudioSource> open_audio(std::span<const std::byte> bytes,
                                                       const std::string& name,
                                                       const WarningHandler& warn = {},
                                                       const AudioOptions& options = {});

/// The same for all of a regular file that is open for reading. The descriptor stays the caller's,
/// who may close it, and its position is neither used nor moved.
MELISMA_EXPORT std::unique_ptr<AudioSource> open_audio(int descriptor, const std::string& name,
                                                       const WarningHandler& warn = {},
                                                       const AudioOptions& options = {});

struct AudioFile {
  std::filesystem::path path;  ///< What open_audio takes.
  /// The path below the folder that it was found in; for a file that was named, its name alone.
  std::filesystem::path relative;

  bool is_stdin() const { return path == "-"; }
  /// What messages call it.
  std::string name() const { return is_stdin() ? "standard input" : path.string(); }
};

/// The files that `paths` name, in order and each once. A folder is searched recursively, in sorted
/// order, for the usual extensions of audio and video, passing over names that start with a dot.
/// What is missing or cannot be searched is left out and described to `report`.
MELISMA_EXPORT std::vector<AudioFile> find_audio_files(
    const std::vector<std::filesystem::path>& paths, const WarningHandler& report);

}  // namespace melisma
