#include "decode/attempts.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <random>
#include <utility>

#include "core/fail.h"
#include "core/strip.h"
#include "decode/segments.h"

namespace melisma {
namespace {

using Ending = Hypothesis::Ending;

/// In batched mode, a language is taken for the whole audio once a window is this sure of it and of
/// there being speech. Music that passed for speech then does not decide it.
constexpr double kSure = 0.5;

uint32_t seed_for(uint32_t seed, int64_t start, size_t attempt, int row) {
  std::seed_seq mixer{int64_t{seed}, start, static_cast<int64_t>(attempt), int64_t{row}};
  uint32_t mixed = 0;
  mixer.generate(&mixed, &mixed + 1);
  return mixed;
}

}  // namespace

double compression_ratio(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  return static_cast<double>(text.size()) / static_cast<double>(size);
}

Attempts::Attempts(const Network& network, WindowRequest request, int64_t slot,
                   std::vector<int32_t> sequences)
    : network_(network),
      request_(std::move(request)),
      slot_(slot),
      sequences_(std::move(sequences)) {}

bool Attempts::adopt_language() {
  if (settings().languages.size() == 1) request_.language = {settings().languages[0]};
  if (!request_.language) request_.language = request_.transcription->language;
  if (request_.language) result_.language = *request_.language;
  return request_.language.has_value();
}

void Attempts::detect_language(std::span<const float> logits, double no_speech_prob) {
  const std::vector<int>& candidates = settings().languages;
  const int best =
      *std::ranges::max_element(candidates, {}, [&](int index) { return logits[index]; });
  double mass = 0;
  for (const int index : candidates) mass += std::exp(logits[index] - logits[best]);
  if (!std::isfinite(mass)) reject_logits();
  request_.language = result_.language = {best, 1 / mass};
  for (const int index : candidates) {
    result_.language_probabilities.push_back(
        {index, std::exp(logits[index] - logits[best]) / mass});
  }
  if (!settings().batched || (1 / mass > kSure && 1 - no_speech_prob > kSure)) {
    request_.transcription->language = request_.language;
  }
}

std::vector<int32_t> Attempts::opening(bool timestamp_tokens) const {
  const SpecialTokens& special = network_.tokenizer.special();
  std::vector<int32_t> tokens = {special.start};
  if (special.multilingual) {
    tokens.push_back(special.first_language + result_.language.index);
    tokens.push_back(settings().options.task == Task::translate ? special.translate
                                                                : special.transcribe);
  }
  if (!timestamp_tokens) tokens.push_back(special.no_timestamps);
  return tokens;
}

std::vector<int32_t> Attempts::initial_tokens() const {
  std::vector<int32_t> tokens;
  if (!request_.prompt.empty()) tokens.push_back(network_.tokenizer.special().start_of_previous);
  for (const auto& part :
       {request_.prompt, opening(settings().timestamp_tokens), request_.prefix}) {
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

int64_t Attempts::start_position() const {
  return request_.prompt.empty() ? 0 : std::ssize(request_.prompt) + 1;
}

void Attempts::begin_search(Decoder& decoder, double no_speech_prob) {
  const TranscribeOptions& options = settings().options;
  const std::vector<int32_t> initial = initial_tokens();
  const int64_t last = std::ssize(initial) - 1;
  result_.no_speech_prob = no_speech_prob;
  result_.temperature = options.temperatures[attempt_];
  const bool samples = result_.temperature > 0;

  std::vector<ops::SearchRow> rows;
  for (int index = 0; index < (samples ? options.best_of : options.beam_size); ++index) {
    if (index > 0) decoder.share_start(sequences_[index], sequences_[0], last);
    ops::SearchRow& row =
        rows.emplace_back(decoder.row_for(initial.back(), last, sequences_[index], slot_));
    row.timestamps = settings().timestamp_tokens;
    row.suppress_blank = options.suppress_blank;
    if (options.max_initial_timestamp > 0) {
      row.max_initial_timestamp =
          static_cast<int32_t>(std::lrint(options.max_initial_timestamp / 0.02));
    }
    row.temperature = static_cast<float>(result_.temperature);
    row.seed = seed_for(options.seed, request_.start, attempt_, index);
    if (!samples) {
      row.beam = index;
      row.beams = options.beam_size;
      if (index > 0) row.score = -INFINITY;  // Identical beams count once, so the first fans out.
    }
  }
  search_.emplace(settings(), std::move(rows),
                  std::min<int>(options.max_window_tokens, network_.shape.text_positions - last));
}

void Attempts::reject_logits() const {
  fail(ErrorKind::model,
       "model {}: its logits are not finite: the weights are damaged, or every token is suppressed",
       network_.source);
}

bool Attempts::follow(std::span<const ops::SearchRow> rows) {
  for (const ops::SearchRow& row : rows) {
    if (std::isnan(row.logprob)) reject_logits();
  }
  search_->follow(rows);
  return search_->is_over();
}

Attempts::Verdict Attempts::judge() {
  const TranscribeOptions& options = settings().options;
  const Hypothesis& best = result_.hypothesis = search_->winner();
  result_.avg_logprob = best.score / static_cast<double>(best.tokens.size() + 1);
  result_.compression_ratio = compression_ratio(strip(network_.tokenizer.decode(best.tokens)));

  const double least_logprob = options.logprob_threshold.value_or(-INFINITY);
  const bool unsure = result_.avg_logprob < least_logprob;
  const bool repeats =
      best.ending == Ending::repetition ||
      result_.compression_ratio > options.compression_ratio_threshold.value_or(INFINITY);
  const bool quiet = result_.no_speech_prob > options.no_speech_threshold.value_or(INFINITY);
  result_.is_silent = quiet && !(options.logprob_threshold && result_.avg_logprob > least_logprob);

  // People repeat themselves too, and sampling would garble that. In parts it passes if it is real.
  result_.wants_split =
      request_.can_split && !result_.is_silent &&
      (best.ending == Ending::token_limit || (repeats && best.ending == Ending::end_token));
  if (result_.wants_split || (quiet && unsure) || !(unsure || repeats) || is_last_)
    return Verdict::done;
  if (std::exchange(request_.fold_padding, false)) return Verdict::encode_again;

  failures_.emplace_back(best.ending == Ending::end_token, result_.avg_logprob);
  if (++attempt_ < options.temperatures.size()) return Verdict::search_again;
  // The reference keeps the last and wildest attempt. The best is run again for its alignment.
  attempt_ = std::ranges::max_element(failures_) - failures_.begin();
  is_last_ = true;
  return settings().batched && attempt_ + 1 < failures_.size() ? Verdict::search_again
                                                               : Verdict::done;
}

void Attempts::align(Aligner& aligner) {
  if (result_.is_silent) return;
  const SpecialTokens& special = network_.tokenizer.special();
  const Aligner::Place place{slot_, sequences_[0], request_.log_mel.extent(0)};
  if (settings().batched) {
    result_.alignment =
        aligner.from_search(place, start_position(), start_position() + std::ssize(opening(false)),
                            std::ssize(request_.prefix), result_.hypothesis);
  } else if (settings().options.word_timestamps) {
    result_.alignment = aligner.by_second_pass(
        place, opening(false),
        text_tokens(kept_tokens(result_.hypothesis.tokens, special), special));
  }
}

}  // namespace melisma
