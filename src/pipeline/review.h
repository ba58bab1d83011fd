// What becomes of an attempt at a window. A shortcut may cost time when it fails, but never words:
// a doubtful window is tried every other way before any of it is given up.
#pragma once

#include "models/window.h"

namespace melisma {

/// What is known of an attempt.
struct Evidence {
  // By the thresholds in the options.
  bool no_speech = false;  ///< The model says that nobody speaks.
  bool unsure = false;     ///< The text is improbable.
  bool repeats = false;    ///< The text compresses too well, or loops.

  bool voiced = false;     ///< The detector heard enough speech for a word.
  bool overflows = false;  ///< The text reached the limit on tokens.
  bool recites = false;    ///< It has a phrase several times running, which the model miscounts.
  bool misses_speech = false;     ///< Some of the speech got no words.
  bool doubts_shortcuts = false;  ///< It took some, and left out a moment of speech.
  bool doubts_thinning = false;   ///< It was thinned, and is not fluent.
  bool is_background = false;     ///< It is a faint part of a window that gave it no words.
  bool prompt_harmed = false;     ///< It is worse with the prompt than it was without.

  // What is left to try.
  bool can_encode_in_full = false;
  bool can_amplify = false;
  bool has_rival_language = false;
  bool can_halve = false;
  bool can_split_at_lost_speech = false;
  bool can_split_at_odd_segment = false;  ///< One may be in another language than the rest.
  bool can_warm = false;
};

enum class Verdict {
  keep,
  drop,            ///< Nobody speaks.
  report,          ///< Somebody speaks, but what is written is made up.
  keep_the_best,   ///< Nothing is left to try.
  without_prompt,  ///< The result from before the prompt stands.
  encode_unthinned,
  encode_in_full,
  louder,
  other_language,
  warmer,
  halve,
  split_at_lost_speech,
  split_at_odd_segment,
};

/// Whether the text is to be thrown away: the model heard nobody, or too little to go by.
inline bool has_no_text(const Evidence& evidence) {
  return evidence.unsure && (evidence.no_speech || evidence.is_background);
}

Verdict review(const Evidence& evidence);

/// With the fields that need only the result and the options.
Evidence evidence_of(const WindowResult& result, const Attempt& attempt,
                     const TranscribeOptions& options);

}  // namespace melisma
