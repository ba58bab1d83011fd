#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "melisma/error.h"
#include "melisma/export.h"
#include "melisma/transcript.h"

namespace melisma {

/// Each is escaped so that speech and names stay text. The first five are laid out as
/// openai/whisper lays them out; rttm has the speakers' turns.
enum class Format { txt, vtt, srt, tsv, json, rttm };

/// In the order of Format. They are also the files' extensions.
inline constexpr std::array<std::string_view, 6> kFormatNames = {"txt", "vtt",  "srt",
                                                                 "tsv", "json", "rttm"};

/// Throws Error (invalid_argument) for a name that is none of them.
MELISMA_EXPORT Format format_named(std::string_view name);

struct WriterOptions {
  // These shape srt and vtt when the transcript has words. 0 is no limit.
  int max_line_width = 0;        ///< Code points.
  int max_line_count = 0;        ///< With a width, cues are filled across the ends of segments.
  int max_words_per_line = 0;    ///< Words in a cue, unless both of the above are set.
  bool highlight_words = false;  ///< Repeats a cue for each word, with that word underlined.

  bool token_logprobs = false;  ///< Adds them to each segment of json.
};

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

/// Throws the Error (output) that write_transcript would for want of a folder or of permission, so
/// that it comes before the work. It leaves nothing behind.
MELISMA_EXPORT void require_writable(const std::filesystem::path& path);

}  // namespace melisma
