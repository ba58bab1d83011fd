#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "melisma/error.h"
#include "melisma/export.h"
#include "melisma/transcript.h"

namespace melisma {

/// Each is escaped so that speech and names stay text. rttm has the speakers' turns.
enum class Format { txt, vtt, srt, tsv, json, rttm, lrc, ass };

/// In the order of Format. They are also the files' extensions.
inline constexpr std::array<std::string_view, 8> kFormatNames = {"txt",  "vtt",  "srt", "tsv",
                                                                 "json", "rttm", "lrc", "ass"};

inline bool is_subtitles(Format format) {
  return format == Format::vtt || format == Format::srt || format == Format::lrc ||
         format == Format::ass;
}

/// Throws Error (invalid_argument) for a name that is none of them.
MELISMA_EXPORT Format format_named(std::string_view name);

struct WriterOptions {
  // These shape subtitles. A limit of 0 is the language's own, and none in Layout::segments.
  int max_line_width = 0;  ///< Columns, where a wide character takes two.
  int max_line_count = 0;
  int max_words_per_line = 0;    ///< Words in a cue.
  bool highlight_words = false;  ///< Marks each word as it is spoken, as ass always does.

  bool token_logprobs = false;  ///< Adds them to each segment of json.

  std::optional<Layout> layout = {};  ///< Unset is the transcript's.
  // Layout::segments has none of these three, so they choose Layout::broadcast in its place.
  double max_reading_speed = 0;  ///< Characters a second.
  double min_cue = 0;            ///< Seconds, as is the next.
  double max_cue = 0;

  WarningHandler on_warning = {};  ///< Hears how many cues are too fast to read.
};

/// The layout that the options give a transcript whose own is `usual`.
MELISMA_EXPORT Layout layout_of(const WriterOptions& options, Layout usual);

/// Throws Error (invalid_argument), as the writers do, for a value outside its limits.
MELISMA_EXPORT void validate(const WriterOptions& options);

/// The whole document, in UTF-8.
MELISMA_EXPORT std::string format_transcript(const Transcript& transcript, Format format,
                                             const WriterOptions& options = {});

/// Writes the same to `path`, whose folder must exist. The file appears whole or not at all: on
/// Error (output), whatever was there before is untouched.
MELISMA_EXPORT void write_transcript(const Transcript& transcript, Format format,
                                     const std::filesystem::path& path,
                                     const WriterOptions& options = {});

/// Reads the json that any version wrote, or openai/whisper; `-` is standard input. Where a
/// segment's text or times were corrected, its words follow. Throws Error (text).
MELISMA_EXPORT Transcript load_transcript(const std::filesystem::path& path,
                                          const WarningHandler& warn = {});
/// The same for a file's bytes. `name` starts each message.
MELISMA_EXPORT Transcript parse_transcript(std::string_view json, const std::string& name,
                                           const WarningHandler& warn = {});

/// Makes a segment's words follow whatever has changed since it had this text, start and end.
MELISMA_EXPORT void follow_edits(Segment& segment, std::string_view text, double start, double end);

/// Throws the Error (output) that write_transcript would for want of a folder or of permission, so
/// that it comes before the work. It leaves nothing behind.
MELISMA_EXPORT void require_writable(const std::filesystem::path& path);

}  // namespace melisma
