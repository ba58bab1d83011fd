#pragma once

#include <span>

#include "text/cue_rules.h"
#include "text/subtitle.h"

namespace melisma {

/// Words of one speaker in one language, with no silence between them.
struct Passage {
  std::vector<Word> words;  ///< As split_at_breaks gives them, in order, and on one line.
  std::string language;
  std::string speaker;
  int64_t label_width = 0;  ///< What each cue's first line leaves free.
  int64_t free_until = 0;   ///< In milliseconds: when whatever follows begins.
};

/// Chooses the ends of cues and of their lines together. Each cue lasts as long as its speech.
std::vector<Subtitle> break_into_cues(const Passage& passage, const CueRules& rules);

}  // namespace melisma
