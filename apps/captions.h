#pragma once

#include <map>

#include "console.h"
#include "melisma/stream.h"

namespace melisma::cli {

/// Prints the events of live mode on standard output.
class Captions {
 public:
  enum class Style {
    none,
    text,        ///< A line for each sentence; on a terminal, with the tail dimmed after it.
    json_lines,  ///< An object for each partial and final event.
  };

  Captions(Console& console, Style style);

  std::error_code show(const StreamEvent& event);

 private:
  /// The words of a voice that are in no printed line yet.
  struct Line {
    std::vector<std::string> final_words;
    std::string tail;
  };

  std::error_code show_text(const StreamEvent& event);

  Console& console_;
  const Style style_;
  std::map<AudioOrigin, Line> lines_;
};

}  // namespace melisma::cli
