// Transcripts laid out as subtitles, whatever their format.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "melisma/writers.h"

namespace melisma {

/// Times are in milliseconds. Text is on one line and not escaped.
struct PlacedWord {
  int64_t start = 0;
  int64_t end = 0;
  std::string text;  ///< With the space before it, unless it begins a line.
  bool after_line_break = false;
};

/// It holds words of one speaker, channel and track.
struct Subtitle {
  int64_t start = 0;
  int64_t end = 0;
  std::vector<PlacedWord> words = {};
  std::string speaker = {};
  const WrittenCue* cue = nullptr;  ///< If it is to stay as it was written.
  bool is_too_fast = false;
};

struct SubtitleStyle {
  bool shows_speakers = false;  ///< The first line leaves room for a name.
  bool marks_words = false;
};

/// In the order of their starts. They may point into the transcript.
std::vector<Subtitle> make_subtitles(const Transcript& transcript, const WriterOptions& options,
                                     const SubtitleStyle& style);

/// As openai/whisper does it.
std::vector<Subtitle> lay_out_segments(const Transcript& transcript, const WriterOptions& options,
                                       const SubtitleStyle& style);

}  // namespace melisma
