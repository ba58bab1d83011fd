#include "pipeline/live_hearing.h"

#include <algorithm>

#include "pipeline/live_policy.h"
#include "pipeline/lost_speech.h"
#include "pipeline/prompt_effects.h"
#include "pipeline/word_placement.h"

namespace melisma {
namespace {

/// More than anybody says in a second, in the script that takes most. It bounds a loop.
constexpr double kMostTokensPerSecond = 30;
/// So much of the latest speech is listened to for a change of language.
constexpr int64_t kLatestSpeech = 3 * kFramesPerSecond;

void move_later(int64_t frames, Reading& reading) {
  for (AlignedWord& word : reading.words) {
    for (double* time : {&word.start, &word.end, &word.last_token_start})
      *time = seconds_of(nearest_frame(*time) + frames);
  }
  for (FrameRange& lost : reading.lost) lost = lost.shifted(frames);
}

/// Chooses the language, and has the text written without the prompt and then with it.
class QuickReviewer final : public Reviewer {
 public:
  QuickReviewer(std::optional<LanguageChoice> kept, LanguageTracker languages, int64_t speech,
                std::vector<int32_t> prompt)
      : kept_(kept),
        languages_(std::move(languages)),
        speech_(speech),
        prompt_(std::move(prompt)) {}

  bool after_listening(Listening& listening, Attempt& attempt) override {
    const LanguageDecision decision = languages_.decide(listening, speech_);
    attempt.language = kept_.value_or(decision.choice);
    is_settled = kept_ || decision.is_settled;
    return true;
  }

  bool after_decoding(WindowResult& result, Attempt& attempt) override {
    if (plain) return false;
    plain = result;
    attempt.prompt = prompt_;
    return !prompt_.empty() && !result.hypothesis.tokens.empty();
  }

  std::optional<WindowResult> plain;
  bool is_settled = true;

 private:
  std::optional<LanguageChoice> kept_;
  LanguageTracker languages_;
  int64_t speech_;
  std::vector<int32_t> prompt_;
};

std::vector<AlignedWord> words_of(const StreamContext& stream, const WindowResult& result,
                                  const Excerpt& excerpt) {
  std::vector<AlignedWord> words =
      split_words(stream.vocabulary(), result.alignment, result.language.index);
  join_punctuation(stream.options(), words);
  move_onto_speech(excerpt, words);
  return words;
}

}  // namespace

LiveReading hear_quickly(StreamContext& stream, const LiveTrack& track, const FrameRange& range,
                         std::span<const AlignedWord> known, const LanguageChoice& language,
                         const LanguageTracker& languages) {
  const Excerpt excerpt = track.excerpt(range);
  const FrameRange unknown =
      FrameRange{known.empty() ? 0 : nearest_frame(known.back().end) - range.begin, range.size()}
          .within({0, range.size()});
  const bool is_led = stream.abilities().prefix_tokens > 0;
  Attempt attempt{.shortcuts = stream.settings().shortcuts,
                  .levels = levels_of(excerpt),
                  .language = stream.given_language()};
  if (is_led) {
    for (const AlignedWord& word : known)
      attempt.prefix.insert(attempt.prefix.end(), word.tokens.begin(), word.tokens.end());
    attempt.max_tokens = static_cast<int>(kMostTokensPerSecond * (1 + seconds_of(unknown.size())));
  }
  const int64_t speech_end = excerpt.speech.back().end;
  const FrameRange latest{speech_end - kLatestSpeech, speech_end};
  const bool may_change = !attempt.language && !known.empty() && latest.begin >= 0;
  const std::vector<int32_t> prompt = stream.prompts().prompt();
  const auto reviewer =
      std::make_shared<QuickReviewer>(known.empty() ? std::nullopt : std::optional(language),
                                      languages, excerpt.speech_frames(), prompt);
  const WindowResult last = stream.wait(
      stream.submit({.features = stream.features_of(track.samples(range)),
                     .start = range.begin,
                     .attempt = attempt,
                     .stretches = may_change ? std::vector{latest} : std::vector<FrameRange>(),
                     .reviewer = reviewer}));

  const WindowResult& result = *reviewer->plain;
  const Excerpt heard = amplified(excerpt, attempt.levels);
  LiveReading reading{{result, words_of(stream, result, heard), {}}};
  reading.language_is_settled = reviewer->is_settled;
  std::vector<AlignedWord>& words = reading.words;
  if (!prompt.empty()) {
    words = with_prompted_terms(words, words_of(stream, last, heard),
                                stream.vocabulary().decode(prompt), stream.vocabulary());
  }
  const Evidence evidence = evidence_of(result, attempt, stream.options());
  if (has_no_text(evidence) && known.empty()) words.clear();
  move_later(range.begin, reading);
  if (!is_led) words.erase(words.begin(), words.begin() + count_known(words, known));

  if (const Excerpt rest = excerpt.part(unknown); !rest.speech.empty()) {
    Reading in_rest{{}, words, {}};
    move_later(-rest.start, in_rest);
    reading.needs_review = !find_lost_speech(rest, in_rest.words).empty();
    reading.skips_a_moment = skips_a_moment(rest, in_rest.words);
  }
  reading.needs_review |=
      evidence.repeats || evidence.overflows ||
      (may_change && !could_be(language.index, {result.listening.stretches[0], {}},
                               excerpt.speech_frames(latest)));
  return reading;
}

LiveReading hear_with_review(StreamContext& stream, const LiveTrack& track, const FrameRange& range,
                             const LanguageChoice& language, ExcerptReviewer::Descent descent) {
  Excerpt excerpt = track.excerpt(range);
  if (excerpt.speech.empty()) return {};
  descent.trials_left = 0;
  const auto reviewer =
      std::make_shared<ExcerptReviewer>(stream.transcription(), stream.abilities(), excerpt,
                                        stream.prompts().prompt(), nullptr, descent);
  stream.wait(stream.submit({.features = stream.features_of(track.samples(range)),
                             .start = range.begin,
                             .attempt = {.shortcuts = stream.settings().shortcuts,
                                         .levels = levels_of(excerpt),
                                         .language = language},
                             .reviewer = reviewer}));
  LiveReading whole{reviewer->outcome().reading};
  move_later(range.begin, whole);
  std::vector<int64_t> ends = reviewer->outcome().cuts;
  if (ends.empty()) return whole;

  ends.push_back(range.size());
  whole.words.clear();
  whole.lost.clear();
  FrameRange side;
  for (const int64_t end : ends) {
    side = {side.end, end};
    const LiveReading part = hear_with_review(stream, track, side.shifted(range.begin), language,
                                              reviewer->descent_of(side));
    whole.words.insert(whole.words.end(), part.words.begin(), part.words.end());
    whole.lost.insert(whole.lost.end(), part.lost.begin(), part.lost.end());
  }
  return whole;
}

}  // namespace melisma
