// Which language each stretch of speech is in. The model's guess is weighed by how much it heard,
// and set against what has been spoken so far, so an accent or a short reply changes nothing.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "models/window.h"

namespace melisma {

struct LanguageDecision {
  LanguageChoice choice;
  /// False while there is too little evidence, so that other speech should have a say.
  bool is_settled = true;
  /// Worth trying too: the usual language if this one only just beat it, or the best of the
  /// others if that is close.
  std::optional<LanguageChoice> rival = {};
  /// The rival is the latter, and is only for when the text is poor.
  bool rival_is_a_fallback = false;
};

/// Follows one voice through its windows, in their order.
class LanguageTracker {
 public:
  LanguageTracker() = default;
  /// As if that language had just been spoken at length.
  explicit LanguageTracker(int language);

  /// For a window with so many frames of speech.
  LanguageDecision decide(const Listening& listening, int64_t speech_frames);

 private:
  struct Standing {
    float evidence = 0;  ///< Log-odds, summed over its windows.
    int64_t frames = 0;
  };

  std::map<int, Standing> spoken_;
  int current_ = -1;
};

/// Whether a window's own evidence is too weak to contradict a language that is settled elsewhere.
bool could_be(int language, const Listening& listening, int64_t speech_frames);

/// The frames between `stretches` at which the language changes, in order.
std::vector<int64_t> language_changes(const Listening& listening,
                                      std::span<const FrameRange> stretches);

}  // namespace melisma
