#include "pipeline/excerpt_reviewer.h"

#include <algorithm>
#include <utility>

#include "pipeline/doubtful_text.h"
#include "pipeline/levels.h"
#include "pipeline/lost_speech.h"
#include "pipeline/prompt_effects.h"
#include "pipeline/word_placement.h"

namespace melisma {
namespace {

/// No shorter window is split; nobody speaks so fast.
constexpr int64_t kMinSplitFrames = kFramesPerSecond;
/// Nobody says more words, or characters of Chinese, in a second of speech.
constexpr double kFastestSpeech = 15;
/// A translation can be as fluent as a transcript, so a language that lost by ear must win by this
/// much in mean log-probability.
constexpr double kRivalHandicap = 0.15;
/// A mean log-probability that made-up text seldom has.
constexpr double kFluent = -0.4;
/// Under this one, the little that thinning takes away often changes a word.
constexpr double kTooHardToThin = -0.5;
/// One that text in the right language seldom falls to.
constexpr double kPoor = -0.7;
/// Talk that is this many decibels in the background, once amplified, often passes the thresholds
/// as something that was never said. It must not be both this improbable and this like silence.
constexpr float kFaint = 15;
constexpr double kFaintLogprob = -0.5;
constexpr double kFaintNoSpeech = 0.2;
/// Enough to start the model on the speech, and in the style that it has without the prompt.
constexpr size_t kLeadWords = 3;

}  // namespace

ExcerptReviewer::ExcerptReviewer(std::shared_ptr<const Transcription> transcription,
                                 const Abilities& abilities, Excerpt excerpt,
                                 std::vector<int32_t> prompt,
                                 std::shared_ptr<LanguageTracker> languages, Descent descent)
    : transcription_(std::move(transcription)),
      vocabulary_(transcription_->vocabulary),
      abilities_(abilities),
      excerpt_(std::move(excerpt)),
      prompt_(std::move(prompt)),
      languages_(std::move(languages)),
      descent_(descent) {
  if (languages_) stretches_ = excerpt_.stretches(WindowRequest::kMaxStretches);
  if (stretches_.size() == 1) stretches_.clear();
}

bool ExcerptReviewer::after_listening(Listening& listening, Attempt& attempt) {
  if (language_before_) {  // It has been encoded again. The tracker has had its say.
    if (!could_be(language_before_->index, listening, excerpt_.speech_frames())) {
      rival_ = attempt.language;
      rival_is_a_fallback_ = true;
    }
    attempt.language = language_before_;
    return true;
  }
  outcome_.listening = listening;
  outcome_.languages = *languages_;
  const LanguageDecision decision = languages_->decide(listening, excerpt_.speech_frames());
  outcome_.cuts = language_changes(listening, stretches_);
  if (!outcome_.cuts.empty()) return false;
  outcome_.languages = *languages_;
  outcome_.language_is_settled = decision.is_settled;
  attempt.language = decision.choice;
  rival_ = decision.rival;
  // Speech that the model passed over is often in another language.
  rival_is_a_fallback_ = decision.rival_is_a_fallback && !descent_.is_salvage;
  return true;
}

std::vector<AlignedWord> ExcerptReviewer::words_of(const WindowResult& result,
                                                   const Attempt& attempt) const {
  std::vector<AlignedWord> words =
      split_words(vocabulary_, result.alignment, result.language.index);
  join_punctuation(options(), words);
  move_onto_speech(amplified(excerpt_, attempt.levels), words);
  return words;
}

std::vector<FrameRange> ExcerptReviewer::lost_by(std::span<const AlignedWord> words,
                                                 const Attempt& attempt) const {
  std::vector<FrameRange> lost = find_lost_speech(excerpt_, words);
  const bool opens_with_prefix =
      !attempt.prefix.empty() && !lost.empty() && lost[0].begin == excerpt_.speech[0].begin;
  if (opens_with_prefix) lost.erase(lost.begin());
  return lost;
}

bool ExcerptReviewer::can_encode_in_full(const Shortcuts& taken) const {
  return taken.thin_encoder ||
         (taken.fold_padding &&
          (excerpt_.frames() <= abilities_.longest_folded || !excerpt_.silences().empty()));
}

void ExcerptReviewer::encode_again(const Shortcuts& shortcuts, Attempt& attempt) {
  shortcuts_left_ = attempt.shortcuts = shortcuts;
  if (languages_) language_before_ = std::exchange(attempt.language, {});
}

ExcerptReviewer::Candidate ExcerptReviewer::examine(const WindowResult& result,
                                                    const Attempt& attempt) const {
  Candidate candidate{
      attempt, {result, words_of(result, attempt), {}}, evidence_of(result, attempt, options())};
  std::vector<AlignedWord>& words = candidate.reading.words;
  Evidence& evidence = candidate.evidence;
  const int64_t speech = excerpt_.speech_frames();
  evidence.voiced = speech >= kShortestVoice;
  evidence.is_background =
      descent_.is_salvage && std::ranges::max(excerpt_.loudness) < descent_.peak - kFaint;
  // What the model writes for a noise is often a stock phrase, which it finds very probable.
  const bool is_crammed =
      static_cast<double>(words.size()) > 2 + kFastestSpeech * seconds_of(speech);
  evidence.unsure |= evidence.no_speech && (!evidence.voiced || is_crammed);
  evidence.unsure |= evidence.is_background && result.avg_logprob < kFaintLogprob &&
                     result.no_speech_prob > kFaintNoSpeech;
  if (has_no_text(evidence)) words.clear();

  candidate.reading.lost = lost_by(words, attempt);
  evidence.misses_speech = !candidate.reading.lost.empty();
  evidence.recites =
      options().compression_ratio_threshold && attempt.prefix.empty() && recites(excerpt_, words);

  const int64_t frames = excerpt_.frames();
  const bool is_poor = result.avg_logprob < kPoor || words.empty();
  evidence.can_encode_in_full = can_encode_in_full(attempt.shortcuts);
  evidence.doubts_shortcuts = evidence.can_encode_in_full && skips_a_moment(excerpt_, words);
  evidence.doubts_thinning = attempt.shortcuts.thin_encoder && result.avg_logprob < kTooHardToThin;
  evidence.can_amplify =
      (evidence.unsure || evidence.misses_speech) && levels_of(excerpt_, true) != attempt.levels;
  evidence.has_rival_language = rival_ && (is_poor || !rival_is_a_fallback_);
  evidence.can_halve = frames >= kMinSplitFrames;
  evidence.can_split_at_lost_speech =
      evidence.misses_speech && frames >= 2 * kMinSplitFrames && descent_.splits_left > 0;
  evidence.can_split_at_odd_segment = !abilities_.listens && abilities_.languages.size() > 1 &&
                                      excerpt_.pauses_known && descent_.trials_left > 0 &&
                                      frames >= 2 * kMinSplitFrames && find_odd_segment(words);
  return candidate;
}

bool ExcerptReviewer::after_decoding(WindowResult& result, Attempt& attempt) {
  if (!attempt.prompt.empty()) return after_prompt(result, attempt);
  Candidate latest = examine(result, attempt);
  if (std::exchange(tries_rival_, false)) {
    // The better language goes on. Coverage is no test of that: a wrong one has words for anything.
    const Evidence& rival = latest.evidence;
    if (!rival.unsure && !rival.repeats && !latest.reading.words.empty() &&
        (best_->reading.words.empty() ||
         result.avg_logprob - kRivalHandicap > best_->reading.result.avg_logprob)) {
      best_ = std::move(latest);
    }
    best_->evidence.has_rival_language = false;
    latest = *best_;
    attempt = latest.attempt;
    if (shortcuts_left_) {  // The best may be from before some were given up.
      attempt.shortcuts = *shortcuts_left_;
      latest.evidence.can_encode_in_full = can_encode_in_full(attempt.shortcuts);
      latest.evidence.doubts_thinning = false;
    }
  } else if (!best_ || latest.rank() > best_->rank()) {
    best_ = latest;
  } else {  // The faults of a worse attempt are no reason to cut the window up.
    latest.evidence.can_halve = latest.evidence.can_split_at_odd_segment = false;
    latest.evidence.can_split_at_lost_speech &= best_->evidence.misses_speech;
  }

  switch (review(latest.evidence)) {
    case Verdict::keep:
    case Verdict::drop:
    case Verdict::report:
    case Verdict::keep_the_best:
    case Verdict::without_prompt:
      return settle(attempt);
    case Verdict::encode_unthinned:
      encode_again({.fold_padding = attempt.shortcuts.fold_padding}, attempt);
      break;
    case Verdict::encode_in_full:
      encode_again({}, attempt);
      break;
    case Verdict::louder:
      attempt.levels = levels_of(excerpt_, true);
      break;
    case Verdict::other_language:
      attempt.language = std::exchange(rival_, {});
      tries_rival_ = outcome_.language_is_settled = true;
      break;
    case Verdict::warmer:
      ++attempt.temperature;
      break;
    case Verdict::halve:
      outcome_.cuts = {excerpt_.middle_cut()};
      break;
    case Verdict::split_at_lost_speech:
      outcome_.cuts = cuts_around(excerpt_, latest.reading.lost.front());
      seeks_lost_speech_ = true;
      break;
    case Verdict::split_at_odd_segment:
      outcome_.cuts = cuts_around(excerpt_, *find_odd_segment(latest.reading.words));
      outcome_.cuts_are_a_trial = true;
      return settle(attempt);
  }
  outcome_.reading = std::move(latest.reading);
  return outcome_.cuts.empty();
}

ExcerptReviewer::Descent ExcerptReviewer::descent_of(const FrameRange& part) const {
  if (outcome_.cuts_are_a_trial) {
    Descent descent = descent_;
    --descent.trials_left;
    return descent;
  }
  if (!seeks_lost_speech_) return descent_;
  const Reading& reading = outcome_.reading;
  int64_t lost = 0;
  for (const FrameRange& range : reading.lost) lost += excerpt_.speech_frames(range.within(part));
  // Where the model is fluent there is speech, and so the search for the rest may go on.
  const bool is_fluent = reading.words.size() > 2 && reading.result.avg_logprob > kFluent;
  return {descent_.splits_left - (is_fluent ? 0 : 1),
          descent_.is_salvage || 3 * lost > 2 * excerpt_.speech_frames(part),
          std::max(descent_.peak, std::ranges::max(excerpt_.loudness)), descent_.trials_left};
}

bool ExcerptReviewer::settle(Attempt& attempt) {
  outcome_.reading = std::move(best_->reading);
  if (!excerpt_.pauses_known) outcome_.reading.lost.clear();  // Nothing says that it is speech.
  if (prompt_.empty() || outcome_.reading.words.empty()) return false;
  attempt = best_->attempt;
  attempt.prompt = prompt_;
  attempt.temperature = 0;
  return true;
}

bool ExcerptReviewer::after_prompt(const WindowResult& result, Attempt& attempt) {
  Reading prompted{result, words_of(result, attempt), outcome_.reading.lost};
  std::vector<AlignedWord>& plain = outcome_.reading.words;
  const std::string prompt = vocabulary_.decode(prompt_);
  const PromptHarm harm = harm_of_prompt(plain, prompted.words, prompt);
  const bool was_led = attempt.prefix != best_->attempt.prefix;
  Evidence evidence = evidence_of(prompted.result, attempt, options());
  evidence.prompt_harmed = harm != PromptHarm::none || evidence.repeats || evidence.overflows;
  // Hotwords are there for their spellings alone; a prompt sets the style as well.
  if (review(evidence) == Verdict::keep && !was_led && !options().initial_prompt.empty()) {
    outcome_.reading = std::move(prompted);
    return false;
  }
  plain = with_prompted_terms(plain, prompted.words, prompt, vocabulary_);
  if (harm != PromptHarm::wrong_words || was_led || plain.size() <= kLeadWords) return false;
  // A model that has begun on the speech neither stops at once nor echoes the prompt.
  for (const AlignedWord& word : std::span(plain).first(kLeadWords))
    attempt.prefix.insert(attempt.prefix.end(), word.tokens.begin(), word.tokens.end());
  return attempt.prefix.size() <= abilities_.prefix_tokens;
}

}  // namespace melisma
