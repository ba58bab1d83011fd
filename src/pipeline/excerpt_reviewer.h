#pragma once

#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "pipeline/excerpt.h"
#include "pipeline/language_tracker.h"
#include "pipeline/review.h"
#include "text/words.h"

namespace melisma {

/// An attempt's text as words, timed from the excerpt's start.
struct Reading {
  WindowResult result;
  std::vector<AlignedWord> words;
  std::vector<FrameRange> lost;  ///< Speech that got none.
};

/// Takes an excerpt of batched mode through its attempts: gathers the evidence for `review`, and
/// does as it says. A prompt is tried only once the text without it is known, to be judged by that.
class ExcerptReviewer final : public Reviewer {
 public:
  /// What a part has from the window that it was split from.
  struct Descent {
    /// In search of lost speech, which may be music that will never give words.
    int splits_left = 2;
    bool is_salvage = false;  ///< That window left it mostly without words.
    float peak = -INFINITY;   ///< The greatest loudness of that window.
    int trials_left = 2;      ///< Of splits at an odd segment.
  };

  struct Outcome {
    Reading reading;
    std::vector<int64_t> cuts;      ///< If there are any, the parts are to be transcribed instead.
    bool cuts_are_a_trial = false;  ///< The reading stands unless the parts do better.
    Listening listening;
    bool language_is_settled = true;
    LanguageTracker languages;  ///< What the parts are to start from.
  };

  /// `languages` is null if the language is given.
  ExcerptReviewer(std::shared_ptr<const Transcription> transcription, const Abilities& abilities,
                  Excerpt excerpt, std::vector<int32_t> prompt,
                  std::shared_ptr<LanguageTracker> languages, Descent descent);

  const Excerpt& excerpt() const { return excerpt_; }
  /// For the request; none if the language is given.
  const std::vector<FrameRange>& stretches() const { return stretches_; }
  /// Once the window is done.
  Outcome& outcome() { return outcome_; }

  Descent descent_of(const FrameRange& part) const;
  std::vector<AlignedWord> words_of(const WindowResult& result, const Attempt& attempt) const;
  std::vector<FrameRange> lost_by(std::span<const AlignedWord> words, const Attempt& attempt) const;

  bool after_listening(Listening& listening, Attempt& attempt) override;
  bool after_decoding(WindowResult& result, Attempt& attempt) override;

 private:
  struct Candidate {
    Attempt attempt;
    Reading reading;
    Evidence evidence;

    auto rank() const {
      return std::tuple(!has_no_text(evidence), !evidence.repeats && !evidence.overflows,
                        !evidence.unsure && !evidence.misses_speech, !evidence.doubts_shortcuts,
                        !evidence.doubts_thinning, reading.result.avg_logprob);
    }
  };

  const TranscribeOptions& options() const { return transcription_->settings.options; }
  bool can_encode_in_full(const Shortcuts& taken) const;
  void encode_again(const Shortcuts& shortcuts, Attempt& attempt);
  Candidate examine(const WindowResult& result, const Attempt& attempt) const;
  /// Makes the best attempt the outcome, and goes on to the prompt if there is one.
  bool settle(Attempt& attempt);
  bool after_prompt(const WindowResult& result, Attempt& attempt);

  std::shared_ptr<const Transcription> transcription_;
  const Vocabulary& vocabulary_;
  const Abilities& abilities_;
  Excerpt excerpt_;
  std::vector<FrameRange> stretches_;
  std::vector<int32_t> prompt_;
  std::shared_ptr<LanguageTracker> languages_;
  Descent descent_;
  bool seeks_lost_speech_ = false;           // With its cut.
  std::optional<Shortcuts> shortcuts_left_;  // Once it has given up some.
  /// What it was taken for with shortcuts, once it is listened to again without them.
  std::optional<LanguageChoice> language_before_;
  std::optional<LanguageChoice> rival_;
  bool rival_is_a_fallback_ = false;
  bool tries_rival_ = false;
  std::optional<Candidate> best_;
  Outcome outcome_;
};

}  // namespace melisma
