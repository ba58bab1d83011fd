// The tags and entities of SRT, WebVTT and LRC.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/transcript.h"

namespace melisma {

/// Without their ends, which may be those of any system.
std::vector<std::string_view> lines_of(std::string_view text);

/// Takes a time such as `1:02:03,450`, `02:03.45` or `2:03` off the front of `text`. In seconds.
std::optional<double> take_clock_time(std::string_view& text);

struct MarkupPiece {
  bool is_tag = false;
  std::string text;  ///< A tag as it is written, or else what a player shows.
};

std::vector<MarkupPiece> parse_markup(std::string_view line, std::string_view format);

/// What a player shows: the lines that are not blank, and those as one.
std::vector<std::string> plain_lines(const WrittenCue& cue);
std::string plain_text(const WrittenCue& cue);

/// Whether a line of LRC is such as `[ti:Title]`.
bool is_lrc_heading(std::string_view line);

}  // namespace melisma
