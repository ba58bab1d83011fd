// The parts of a written transcript. Text is UTF-8.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "melisma/text.h"
#include "melisma/writers.h"

namespace melisma {

int64_t count_code_points(std::string_view text);

/// Stripped, and on one line.
std::string tidy(std::string_view text);

/// These append one line of speech so that readers of the format see no markup in it, nor where
/// it meets what `out` ends with.
using AppendText = void (*)(std::string& out, std::string_view text);
void append_vtt_text(std::string& out, std::string_view text);
void append_srt_text(std::string& out, std::string_view text);
void append_tsv_field(std::string& out, std::string_view text);

/// To the nearest, ties to even.
int64_t to_milliseconds(double seconds);

/// `HH:MM:SS.mmm`
std::string format_time(int64_t milliseconds, char decimal_mark = '.');

/// One subtitle. Times are in milliseconds; the text is escaped and may have several lines.
struct Cue {
  int64_t start = 0;
  int64_t end = 0;
  std::string text;
  std::string speaker = {};  ///< Not escaped.
};

/// Gives `emit` the subtitles in order: one for each segment, or words laid out as `options` say.
/// None holds words of two speakers, channels or tracks; those of the last two may overlap.
/// With `shows_speakers`, the first line leaves room for a name.
void make_cues(const Transcript& transcript, const WriterOptions& options, AppendText append,
               bool shows_speakers, const std::function<void(const Cue&)>& emit);

/// Takes a document piece by piece, so that hours of it are never in memory at once.
using TextSink = std::function<void(std::string_view)>;

/// `recording` is what rttm calls it.
void write_in_pieces(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink, std::string_view recording = "audio");

}  // namespace melisma
