// Who spoke when; see docs/speakers.md.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "melisma/export.h"
#include "melisma/hub.h"

namespace melisma {

/// A speaker who is to be called by name.
struct Voice {
  std::string name;
  /// Some seconds of them alone: mono samples at kSampleRate, or else a file for read_voices.
  std::vector<float> samples = {};
  std::filesystem::path file = {};
};

struct SpeakerOptions {
  bool diarize = false;  ///< Gives every segment and word a speaker. The others need it.
  // How many speak. 0 is unknown.
  int count = 0;
  int fewest = 0;
  int most = 0;
  std::vector<Voice> voices = {};
};

/// Reads the first minute of each voice's file, unless it has samples. Throws Error (audio).
MELISMA_EXPORT void read_voices(SpeakerOptions& options);

struct SpeakerFiles {
  std::filesystem::path segmentation;  ///< pyannote's segmentation-3.0, as ONNX.
  std::filesystem::path embedding;     ///< CAM++, as PyTorch saved it.
};

/// Downloads them unless they are in the cache. `embedding`, unless it is empty, is used in place
/// of that download.
MELISMA_EXPORT SpeakerFiles fetch_speaker_files(const std::filesystem::path& embedding = {},
                                                const HubOptions& options = {});

/// What a Transcriber calls when it is first asked for speakers. `cancel` may be null.
using SpeakerSource = std::function<SpeakerFiles(const std::atomic<bool>* cancel)>;

/// Calls fetch_speaker_files.
MELISMA_EXPORT SpeakerSource speaker_source(const std::filesystem::path& embedding = {},
                                            const HubOptions& options = {});

}  // namespace melisma
