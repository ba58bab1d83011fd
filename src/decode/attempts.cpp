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

LanguageScores Attempts::scores_of(std::span<const float> logits) const {
  const std::vector<int>& candidates = settings().languages;
  const float best =
      logits[*std::ranges::max_element(candidates, {}, [&](int index) { return logits[index]; })];
  float mass = 0;
  for (const int index : candidates) mass += std::exp(logits[index] - best);
  if (!std::isfinite(mass)) reject_logits();
  LanguageScores scores(logits.size(), -INFINITY);
  for (const int index : candidates) scores[index] = logits[index] - best - std::log(mass);
  return scores;
}

Attempts::Next Attempts::listened(std::span<const float> logits, double no_speech_prob) {
  const size_t count = network_.tokenizer.special().language_count;
  Listening& listening = result_.listening = {scores_of(logits.first(count)), {}, no_speech_prob};
  if (network_.tokenizer.special().multilingual) {
    const float best = std::ranges::max(logits.first(count));
    double mass = 0;
    for (const float logit : logits.first(count)) mass += std::exp(logit - best);
    listening.clarity = 1 / mass;
  }
  for (size_t first = count; first < logits.size(); first += count)
    listening.stretches.push_back(scores_of(logits.subspan(first, count)));
  request_.attempt.language = result_.language = likeliest(listening.languages);
  if (request_.language_only) return Next::nothing;
  return !request_.reviewer || request_.reviewer->after_listening(listening, request_.attempt)
             ? Next::search
             : Next::nothing;
}

std::vector<int32_t> Attempts::opening(bool timestamp_tokens) const {
  const SpecialTokens& special = network_.tokenizer.special();
  std::vector<int32_t> tokens = {special.start};
  if (special.multilingual) {
    tokens.push_back(special.first_language + request_.attempt.language->index);
    tokens.push_back(settings().options.task == Task::translate ? special.translate
                                                                : special.transcribe);
  }
  if (!timestamp_tokens) tokens.push_back(special.no_timestamps);
  return tokens;
}

std::vector<int32_t> Attempts::initial_tokens() const {
  std::vector<int32_t> tokens;
  const Attempt& attempt = request_.attempt;
  if (!attempt.prompt.empty()) tokens.push_back(network_.tokenizer.special().start_of_previous);
  for (const auto& part : {attempt.prompt, opening(settings().timestamp_tokens), attempt.prefix}) {
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

int64_t Attempts::start_position() const {
  return request_.attempt.prompt.empty() ? 0 : std::ssize(request_.attempt.prompt) + 1;
}

void Attempts::begin_search(Decoder& decoder, double no_speech_prob) {
  const TranscribeOptions& options = settings().options;
  const std::vector<int32_t> initial = initial_tokens();
  const int64_t last = std::ssize(initial) - 1;
  const Attempt& attempt = request_.attempt;
  result_.language = *attempt.language;
  result_.no_speech_prob = no_speech_prob;
  result_.temperature = options.temperatures[attempt.temperature];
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
    row.seed = seed_for(options.seed, request_.start, attempt.temperature, index);
    if (!samples) {
      row.beam = index;
      row.beams = options.beam_size;
      if (index > 0) row.score = -INFINITY;  // Identical beams count once, so the first fans out.
    }
  }
  search_.emplace(settings(), std::move(rows),
                  std::min({options.max_window_tokens, attempt.max_tokens,
                            static_cast<int>(network_.shape.text_positions - last)}));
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

Attempts::Next Attempts::conclude(Aligner& aligner) {
  const Hypothesis& best = result_.hypothesis = search_->winner();
  result_.avg_logprob = best.score / static_cast<double>(best.tokens.size() + 1);
  result_.compression_ratio = compression_ratio(strip(network_.tokenizer.decode(best.tokens)));
  align(aligner);

  const Attempt last = request_.attempt;
  Attempt& next = request_.attempt;
  if (!request_.reviewer || !request_.reviewer->after_decoding(result_, next)) return Next::nothing;
  return next.fold_padding == last.fold_padding && next.levels == last.levels ? Next::search
                                                                              : Next::encoding;
}

void Attempts::align(Aligner& aligner) {
  const SpecialTokens& special = network_.tokenizer.special();
  const Aligner::Place place{slot_, sequences_[0], request_.mel.extent(0)};
  if (settings().batched) {
    result_.alignment =
        aligner.from_search(place, start_position(), start_position() + std::ssize(opening(false)),
                            std::ssize(request_.attempt.prefix), result_.hypothesis);
  } else if (settings().options.word_timestamps) {
    result_.alignment = aligner.by_second_pass(
        place, opening(false),
        text_tokens(kept_tokens(result_.hypothesis.tokens, special), special));
  }
}

}  // namespace melisma
