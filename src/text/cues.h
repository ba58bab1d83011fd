#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "melisma/writers.h"

namespace melisma {

/// One subtitle. Times are in milliseconds; the text is escaped and may have several lines.
struct Cue {
  int64_t start = 0;
  int64_t end = 0;
  std::string text;
};

/// append_srt_text or append_vtt_text.
using AppendText = void (*)(std::string& out, std::string_view text);

/// Gives `emit` the subtitles in order: one for each segment, or words laid out as `options` say.
/// None holds words of two channels or tracks, so those of different ones may overlap.
void make_cues(const Transcript& transcript, const WriterOptions& options, AppendText append,
               const std::function<void(const Cue&)>& emit);

}  // namespace melisma
