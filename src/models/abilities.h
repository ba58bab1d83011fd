// What a recogniser can do, and options as they hold for it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "melisma/transcriber.h"

namespace melisma {

/// Ways of encoding a window with less arithmetic.
struct Shortcuts {
  bool fold_padding = false;  ///< One position stands for several of padding or silence.
  bool thin_encoder = false;  ///< Neighbouring positions that are alike become one.

  bool operator==(const Shortcuts&) const = default;
};

/// `validate` refuses options that ask for more, and the pipeline asks for no more.
struct Abilities {
  /// Indices into kLanguages, rising. Never empty.
  std::vector<int> languages;
  /// The one that it was tuned for, which stands in where the options name none.
  std::optional<int> default_language = {};
  int64_t longest_window = 0;  ///< In frames; at least 10 s.
  int tokens = 0;              ///< In its vocabulary, those that are no text included.

  /// Before it writes anything, it names the language and says whether anybody speaks.
  bool listens = false;
  /// Empty if it translates into English.
  std::string why_no_translation = "this model was not trained to translate";
  size_t prompt_tokens = 0;  ///< The most that it can be given of the text before a window,
  size_t prefix_tokens = 0;  ///< and of the window's own start.
  /// The most of hotwords, for a model that takes those and no prompt. Attempt::prompt holds them.
  size_t hotword_tokens = 0;
  /// Its search walks through the audio, so it cannot loop or run on. Unless the options set them,
  /// there is then no limit on a window's tokens, or on how well its text compresses.
  bool keeps_pace = false;
  /// It has beams, temperatures, and rules on which tokens may come.
  bool searches = false;
  /// It can time a text that it is given; see Attempt::forced.
  bool forces = false;
  /// It gives a SequentialReader.
  bool reads_sequentially = false;
  /// The frames of the longest window that folded padding changes; 0 if it has no padding.
  int64_t longest_folded = 0;
  bool thins = false;
  Shortcuts harmless_shortcuts = {};  ///< Those that are known to cost it no accuracy.
};

struct LanguageChoice {
  int index = 0;  ///< Into kLanguages, or kUnknownLanguage.
  double probability = 1;
};

/// What all the windows of one transcription are decoded by.
struct DecodeSettings {
  /// The options must have passed `validate` for this model.
  DecodeSettings(TranscribeOptions asked, const Abilities& abilities);

  /// The most hypotheses that a window has at once.
  int width() const { return std::max(options.beam_size, options.best_of); }

  /// That of the transcript unless the model hears which is spoken.
  LanguageChoice presumed_language() const;

  TranscribeOptions options;
  bool batched;  ///< As live mode's windows are too.
  bool is_live;
  bool keeps_words;            ///< As asked. Speakers need their times in any case.
  std::vector<int> languages;  ///< The candidates, as indices into kLanguages. Never empty.
  bool listens;
  Shortcuts shortcuts;  ///< Of a window's first attempt in batched mode.
};

}  // namespace melisma
