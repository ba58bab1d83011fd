#include "pipeline/review.h"

#include <cmath>

namespace melisma {

Verdict review(const Evidence& evidence) {
  const Evidence& e = evidence;
  if (e.prompt_harmed) return Verdict::without_prompt;
  const bool silent = has_no_text(e);
  if (silent && !e.voiced) return Verdict::drop;
  // People repeat themselves too, and sampling would garble that. In parts it passes if it is real.
  if (!silent && e.can_halve && (e.overflows || ((e.repeats || e.recites) && e.voiced)))
    return Verdict::halve;
  if (e.has_rival_language) return Verdict::other_language;

  const bool fails = e.unsure || e.repeats;
  if (!fails && !e.misses_speech) {
    if (e.doubts_shortcuts && e.can_encode_in_full) return Verdict::encode_in_full;
    if (e.doubts_thinning) return Verdict::encode_unthinned;
    return e.can_split_at_odd_segment ? Verdict::split_at_odd_segment : Verdict::keep;
  }
  if (!fails && e.can_split_at_lost_speech) return Verdict::split_at_lost_speech;
  if (e.can_encode_in_full) return Verdict::encode_in_full;
  if (e.can_amplify) return Verdict::louder;
  if (fails && !silent && e.can_warm) return Verdict::warmer;  // Warmth would fill a silence.
  if (e.misses_speech && e.can_split_at_lost_speech && !e.is_background)
    return Verdict::split_at_lost_speech;
  return silent ? Verdict::report : Verdict::keep_the_best;
}

Evidence evidence_of(const WindowResult& result, const Attempt& attempt,
                     const TranscribeOptions& options) {
  using Ending = Hypothesis::Ending;
  const bool no_speech = result.no_speech_prob > options.no_speech_threshold.value_or(INFINITY);
  return {
      .no_speech = no_speech,
      // With no threshold for the text, the model's word that nobody speaks is enough.
      .unsure =
          options.logprob_threshold ? result.avg_logprob < *options.logprob_threshold : no_speech,
      .repeats = result.hypothesis.ending == Ending::repetition ||
                 result.compression_ratio > options.compression_ratio_threshold.value_or(INFINITY),
      .overflows = result.hypothesis.ending == Ending::token_limit,
      .can_warm = attempt.temperature + 1 < options.temperatures.size()};
}

}  // namespace melisma
