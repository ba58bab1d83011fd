// A text that is to be given times; see docs/subtitles.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/error.h"
#include "melisma/export.h"
#include "melisma/transcript.h"

namespace melisma {

/// A line of plain text, or a cue. Each becomes one segment.
struct ScriptLine {
  std::string text;                  ///< UTF-8 on one line, without markup.
  int64_t number = 0;                ///< Of its line in the file, from 1, for messages.
  std::optional<double> start = {};  ///< As the file has them. LRC has no end.
  std::optional<double> end = {};
  std::optional<WrittenCue> cue = {};
};

struct Script {
  static constexpr size_t kMaxBytes = 16 << 20;

  std::string name;  ///< What messages call it.
  std::vector<ScriptLine> lines;
};

/// Reads plain text, SRT, WebVTT or LRC, whichever the content is; `-` is standard input. Without
/// the name of an `encoding`, that is found too, and `warn` hears of a guess. Throws Error (text).
MELISMA_EXPORT Script read_script(const std::filesystem::path& path,
                                  const std::string& encoding = {},
                                  const WarningHandler& warn = {});
/// The same for a file's bytes.
MELISMA_EXPORT Script parse_script(std::string_view bytes, const std::string& name = "the text",
                                   const std::string& encoding = {},
                                   const WarningHandler& warn = {});

}  // namespace melisma
