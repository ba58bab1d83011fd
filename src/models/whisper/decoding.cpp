#include "models/whisper/decoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "models/whisper/timestamps.h"

namespace melisma::whisper {
namespace {

uint32_t seed_for(uint32_t seed, int64_t start, size_t attempt, int row) {
  std::seed_seq mixer{int64_t{seed}, start, static_cast<int64_t>(attempt), int64_t{row}};
  uint32_t mixed = 0;
  mixer.generate(&mixed, &mixed + 1);
  return mixed;
}

[[noreturn]] void reject_logits(const Network& network) {
  fail(ErrorKind::model,
       "model {}: its logits are not finite: the weights are damaged, or every token is suppressed",
       network.source);
}

LanguageScores scores_of(const Network& network, std::span<const int> candidates,
                         std::span<const float> logits) {
  const float best =
      logits[*std::ranges::max_element(candidates, {}, [&](int index) { return logits[index]; })];
  float mass = 0;
  for (const int index : candidates) mass += std::exp(logits[index] - best);
  if (!std::isfinite(mass)) reject_logits(network);
  LanguageScores scores(logits.size(), -INFINITY);
  for (const int index : candidates) scores[index] = logits[index] - best - std::log(mass);
  return scores;
}

Aligner::Place place_of(const WindowJob& job, const RowSizes& key_sizes) {
  return {job.slot, job.sequences[0], job.request.features.extent(0), key_sizes,
          job.request.attempt.shortcuts.thin_encoder};
}

}  // namespace

std::vector<uint32_t> suppressed_tokens(const Network& network, const DecodeSettings& settings) {
  const SpecialTokens& special = network.tokenizer.special();
  std::vector<uint32_t> bits(divide_up(network.shape.vocabulary, 32));
  const auto suppress = [&](int32_t id) { bits[id / 32] |= 1U << (id % 32U); };
  for (const int32_t id : settings.options.suppress_tokens) {
    if (id >= 0) suppress(id);
  }
  if (std::ranges::count(settings.options.suppress_tokens, -1) > 0)
    std::ranges::for_each(network.tokenizer.non_speech_tokens(), suppress);
  if (!settings.options.suppress_tokens.empty()) {
    for (const int32_t id : {special.start, special.translate, special.transcribe,
                             special.start_of_lm, special.start_of_previous, special.no_speech}) {
      suppress(id);
    }
  }
  if (settings.batched) {  // Every token must be text that has a time.
    for (int32_t id = special.end + 1; id < network.shape.vocabulary; ++id) suppress(id);
  }
  return bits;
}

Listening listening_of(const Network& network, const DecodeSettings& settings,
                       std::span<const float> logits, double no_speech_prob) {
  const size_t count = network.tokenizer.special().language_count;
  const auto of_window = logits.first(count);
  Listening listening{scores_of(network, settings.languages, of_window), {}, no_speech_prob};
  if (network.tokenizer.special().multilingual) {
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    listening.clarity = likeliest(scores_of(network, all, of_window)).probability;
  }
  for (size_t first = count; first < logits.size(); first += count) {
    listening.stretches.push_back(
        scores_of(network, settings.languages, logits.subspan(first, count)));
  }
  return listening;
}

std::vector<int32_t> Decoding::task_tokens(bool timestamp_tokens) const {
  const SpecialTokens& special = network_.tokenizer.special();
  std::vector<int32_t> tokens = {special.start};
  if (special.multilingual) {
    tokens.push_back(special.first_language + job_.request.attempt.language->index);
    tokens.push_back(settings().options.task == Task::translate ? special.translate
                                                                : special.transcribe);
  }
  if (!timestamp_tokens) tokens.push_back(special.no_timestamps);
  return tokens;
}

std::vector<int32_t> Decoding::initial_tokens() const {
  std::vector<int32_t> tokens;
  const Attempt& attempt = job_.request.attempt;
  if (!attempt.prompt.empty()) tokens.push_back(network_.tokenizer.special().start_of_previous);
  for (const auto& part : {attempt.prompt, task_tokens(has_timestamp_tokens()), attempt.prefix}) {
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

int64_t Decoding::start_position() const {
  return job_.request.attempt.prompt.empty() ? 0 : std::ssize(job_.request.attempt.prompt) + 1;
}

void Decoding::begin_search(Decoder& decoder) {
  const TranscribeOptions& options = settings().options;
  const std::vector<int32_t> initial = initial_tokens();
  const int64_t last = std::ssize(initial) - 1;
  const Attempt& attempt = job_.request.attempt;
  const double temperature = options.temperatures[attempt.temperature];
  const bool samples = temperature > 0;

  std::vector<ops::SearchRow> rows;
  for (int index = 0; index < (samples ? options.best_of : options.beam_size); ++index) {
    if (index > 0) decoder.share_start(job_.sequences[index], job_.sequences[0], last);
    ops::SearchRow& row =
        rows.emplace_back(decoder.row_for(initial.back(), last, job_.sequences[index], job_.slot));
    row.timestamps = has_timestamp_tokens();
    row.suppress_blank = options.suppress_blank;
    if (options.max_initial_timestamp > 0) {
      row.max_initial_timestamp =
          static_cast<int32_t>(std::lrint(options.max_initial_timestamp / 0.02));
    }
    row.temperature = static_cast<float>(temperature);
    row.seed = seed_for(options.seed, job_.request.start, attempt.temperature, index);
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

bool Decoding::follow(std::span<const ops::SearchRow> rows) {
  for (const ops::SearchRow& row : rows) {
    if (std::isnan(row.logprob)) reject_logits(network_);
  }
  search_->follow(rows);
  return search_->is_over();
}

Aligner::Pending Decoding::conclude(Aligner& aligner, const RowSizes& key_sizes) {
  const SearchPath best = search_->winner();
  job_.result.hypothesis = static_cast<const Hypothesis&>(best);
  return aligner.from_search(place_of(job_, key_sizes), start_position(),
                             start_position() + std::ssize(task_tokens(false)),
                             std::ssize(job_.request.attempt.prefix), best);
}

void Decoding::conclude_sequential(Aligner& aligner, const RowSizes& key_sizes) {
  const Aligner::Place place = place_of(job_, key_sizes);
  const std::vector<int32_t> task = task_tokens(false);
  const Hypothesis& best = job_.result.hypothesis = static_cast<Hypothesis>(search_->winner());
  job_.decoded();
  // This takes a pass of the decoder, so only the attempt that is kept gets it.
  if (settings().options.word_timestamps && job_.stage == WindowJob::Stage::done) {
    const SpecialTokens& special = network_.tokenizer.special();
    job_.result.alignment = aligner.by_second_pass(
        place, task, text_tokens(kept_tokens(best.tokens, special), special), Aligner::Mark::path);
  }
}

void Decoding::force(Aligner& aligner, const RowSizes& key_sizes) {
  job_.result.alignment = aligner.by_second_pass(place_of(job_, key_sizes), task_tokens(false),
                                                 job_.request.attempt.forced, Aligner::Mark::onset);
  job_.decoded();
}

}  // namespace melisma::whisper
