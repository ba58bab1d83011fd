// The parts of a written transcript. Text is UTF-8.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "melisma/text.h"
#include "melisma/writers.h"

namespace melisma {

/// Of JSON that is read back. An hour of speech takes about 1 MiB.
inline constexpr size_t kMaxTranscriptBytes = 256 << 20;

int64_t count_code_points(std::string_view text);

/// Stripped, and on one line.
std::string tidy(std::string_view text);

/// What goes before a speaker's words, if there is a speaker.
std::string label_of(const std::string& speaker);

/// These append one line of speech so that readers of the format see no markup in it, nor where
/// it meets what `out` ends with.
using AppendText = void (*)(std::string& out, std::string_view text);
void append_vtt_text(std::string& out, std::string_view text);
void append_srt_text(std::string& out, std::string_view text);
void append_lrc_text(std::string& out, std::string_view text);
void append_ass_text(std::string& out, std::string_view text);
void append_tsv_field(std::string& out, std::string_view text);

/// To the nearest, ties to even.
int64_t to_milliseconds(double seconds);

/// `HH:MM:SS.mmm`
std::string format_time(int64_t milliseconds, char decimal_mark = '.');

/// `MM:SS.hh`, where the minutes go past 59.
std::string format_lrc_time(int64_t milliseconds);

/// Takes a document piece by piece, so that hours of it are never in memory at once.
using TextSink = std::function<void(std::string_view)>;

void write_subtitles(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink);

/// `recording` is what rttm calls it.
void write_in_pieces(const Transcript& transcript, Format format, const WriterOptions& options,
                     const TextSink& sink, std::string_view recording = "audio");

}  // namespace melisma
