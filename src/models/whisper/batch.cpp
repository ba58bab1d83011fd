#include "models/whisper/batch.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma::whisper {
namespace {

using Stats = TranscriberStats;

/// A lone space, in all three vocabularies.
constexpr int32_t kBlankToken = 220;

}  // namespace

WhisperBatch::WhisperBatch(const Network& network, const BatchSize& size, Tally& tally)
    : Batch(size, tally),
      network_(network),
      encoder_(network),
      decoder_(network, size.slots, size.sequences),
      max_stretches_(encoder_.max_rows() / kWindowPositions * WindowRequest::kMaxStretches),
      listener_(network, size.slots, max_stretches_),
      aligner_(network, decoder_),
      suppressed_(Tensor::empty(network.device,
                                {size.slots, divide_up(network.shape.vocabulary, 32)}, DType::i32)),
      start_rows_(Tensor::empty(network.device, {size.slots, network.shape.width},
                                network.activation_type)),
      candidate_ids_(Tensor::empty(network.device, {int64_t{size.sequences} * (ops::kMaxBeams + 1)},
                                   DType::i32)),
      candidate_logprobs_(Tensor::empty(network.device, candidate_ids_.shape())),
      key_sizes_(size.slots),
      decodings_(size.slots) {
  const SpecialTokens& special = network.tokenizer.special();
  rule_tokens_ = {kBlankToken, special.end, special.no_timestamps, special.first_timestamp};
}

size_t WhisperBatch::begin_encoding(Jobs queued) {
  std::vector<EncoderWindow> windows;
  int64_t rows = 0;
  int64_t stretches = 0;
  for (const WindowJob* job : queued) {
    const WindowRequest& request = job->request;
    EncoderWindow window{request.features, request.attempt.shortcuts, job->slot,
                         request.attempt.levels};
    window.silences = request.silences;
    if (job->needs_listening()) window.stretches = request.stretches;
    rows += window.rows();
    stretches += std::ssize(window.stretches);
    if (rows > encoder_.max_rows() || stretches > max_stretches_) break;
    windows.push_back(window);
    const std::vector<uint32_t> suppressed = suppressed_tokens(network_, job->settings());
    suppressed_.select(0, job->slot).upload(std::as_bytes(std::span(suppressed)));
  }
  const size_t count = windows.size();
  encoder_.begin(std::move(windows));
  return count;
}

bool WhisperBatch::encode_piece(Jobs pass) {
  if (!encoder_.advance(decoder_.memories(), listener_.stretch_memories())) return false;
  for (size_t i = 0; i < pass.size(); ++i) key_sizes_[pass[i]->slot] = encoder_.sizes(i);
  network_.device.synchronize();  // So that its time counts as the encoder's.
  return true;
}

std::vector<float> WhisperBatch::no_speech_probs(const Tensor& logits) const {
  ops::softmax(logits, logits);
  return logits.select(1, network_.tokenizer.special().no_speech).to_floats();
}

void WhisperBatch::listen(Jobs jobs) {
  const Tally::Timer timer(tally(), &Stats::decoder_seconds);
  std::vector<int32_t> slots;
  int64_t stretches = 0;
  for (const WindowJob* job : jobs) {
    slots.push_back(static_cast<int32_t>(job->slot));
    stretches += std::ssize(job->request.stretches);
  }
  const Tensor hidden = listener_.listen(decoder_.memories(), slots, stretches);

  const SpecialTokens& special = network_.tokenizer.special();
  const int64_t count = special.language_count;
  std::vector<float> languages;
  std::vector<float> no_speech;
  for (int64_t first = 0; first < hidden.extent(0); first += decoder_.max_logit_rows()) {
    const Tensor logits = decoder_.logits(
        hidden.slice(0, first, std::min(hidden.extent(0), first + decoder_.max_logit_rows())));
    const Tensor of_languages =
        logits.slice(1, special.first_language, special.first_language + count);
    std::ranges::copy(of_languages.to_floats(), std::back_inserter(languages));
    if (first == 0) no_speech = no_speech_probs(logits.slice(0, 0, std::ssize(jobs)));
  }

  auto next_stretch = languages.begin() + std::ssize(jobs) * count;
  for (int64_t i = 0; i < std::ssize(jobs); ++i) {
    WindowJob& job = *jobs[i];
    std::vector<float> own(languages.begin() + i * count, languages.begin() + (i + 1) * count);
    const auto end = next_stretch + std::ssize(job.request.stretches) * count;
    own.insert(own.end(), std::exchange(next_stretch, end), end);
    job.guard([&] { job.listened(listening_of(network_, job.settings(), own, no_speech[i])); });
  }
}

void WhisperBatch::decode(Jobs jobs) {
  for (WindowJob* job : jobs) {
    if (job->request.attempt.forced.empty()) continue;
    const Tally::Timer timer(tally(), &Stats::alignment_seconds);
    table_ = {};
    return job->guard([&] { Decoding(network_, *job).force(aligner_, key_sizes_[job->slot]); });
  }
  std::vector<WindowJob*> fresh;
  std::ranges::copy_if(jobs, std::back_inserter(fresh),
                       [&](const WindowJob* job) { return !decodings_[job->slot]; });
  fresh.empty() ? step(jobs) : begin_searches(fresh);
}

void WhisperBatch::vacate(int64_t slot) noexcept {
  decodings_[slot].reset();
  table_ = {};
}

Tensor WhisperBatch::run_prefills(std::span<const Prefill> prefills) {
  table_ = {};
  for (int64_t first = 0, end = 0; first < std::ssize(prefills); first = end) {
    std::vector<ops::SearchRow> rows;
    std::vector<int64_t> starts;
    for (; end < std::ssize(prefills) &&
           std::ssize(rows) + std::ssize(prefills[end].tokens) <= decoder_.max_rows();
         ++end) {
      const auto& [decoding, tokens] = prefills[end];
      const int32_t sequence = decoding->job().sequences[0];
      decoder_.share_start(sequence, sequence, 0);
      starts.push_back(std::ssize(rows) + decoding->start_position());
      int64_t position = 0;
      for (const int32_t token : tokens)
        rows.push_back(decoder_.row_for(token, position++, sequence, decoding->job().slot));
    }
    const Tensor hidden = decoder_.forward(decoder_.upload(rows));
    for (int64_t i = first; i < end; ++i)
      ops::copy(hidden.select(0, starts[i - first]), start_rows_.select(0, i));
  }
  return start_rows_.slice(0, 0, std::ssize(prefills));
}

void WhisperBatch::begin_searches(Jobs jobs) {
  const Tally::Timer timer(tally(), &Stats::decoder_seconds);
  std::vector<Prefill> prefills;
  for (WindowJob* job : jobs) {
    if (!repetition_rules_ && RepetitionRules::asked_by(job->settings().options)) {
      repetition_rules_.emplace(network_.device, size().sequences, network_.shape.text_positions,
                                network_.shape.vocabulary);
    }
    Decoding& decoding = decodings_[job->slot].emplace(network_, *job);
    std::vector<int32_t> tokens = decoding.initial_tokens();
    // The first step runs the last token, but the start token's logits are needed before that.
    if (std::ssize(tokens) > decoding.start_position() + 1) tokens.pop_back();
    prefills.push_back({&decoding, std::move(tokens)});
  }
  const std::vector<float> no_speech = no_speech_probs(decoder_.logits(run_prefills(prefills)));
  for (size_t i = 0; i < prefills.size(); ++i)
    prefills[i].decoding->begin_search(decoder_, no_speech[i]);
}

bool WhisperBatch::prepare_repetition_rules(Jobs jobs) {
  const auto asks = [](const WindowJob* job) {
    return RepetitionRules::asked_by(job->settings().options);
  };
  if (!repetition_rules_ || std::ranges::none_of(jobs, asks)) return false;
  repetition_rules_->clear();
  for (const WindowJob* job : jobs) {
    const Decoding& decoding = *decodings_[job->slot];
    for (size_t row = 0; row < decoding.rows().size(); ++row) {
      repetition_rules_->add_row(job->settings().options, job->request.attempt.prefix,
                                 decoding.chosen(row));
    }
  }
  repetition_rules_->upload();
  return true;
}

std::function<void()>& WhisperBatch::recorded_step(int64_t candidates, bool with_repetition_rules) {
  const Shape shape = {table_.extent(0), candidates};
  std::function<void()>& step = recorded_steps_[{shape[0], shape[1], with_repetition_rules}];
  if (step) return step;
  const Tensor ids = nn::shaped(candidate_ids_, shape);
  const Tensor logprobs = nn::shaped(candidate_logprobs_, shape);
  // Every table of this many rows lies at the same place.
  step = network_.device.backend().record([=, this, table = table_] {
    const Tensor logits = decoder_.logits(decoder_.forward(table));
    if (with_repetition_rules) repetition_rules_->apply(logits);
    ops::apply_logit_rules(table, suppressed_, rule_tokens_, logits);
    ops::top_k(logits, ids, logprobs);
    ops::sample(logits, table, ids, logprobs);
    ops::advance_search(ids, logprobs, rule_tokens_, table, decoder_.ancestry());
  });
  return step;
}

void WhisperBatch::step(Jobs jobs) {
  std::optional<Tally::Timer> timer(std::in_place, tally(), &Stats::decoder_seconds);
  if (!table_) {
    host_table_.clear();
    for (const WindowJob* job : jobs)
      std::ranges::copy(decodings_[job->slot]->rows(), std::back_inserter(host_table_));
    table_ = decoder_.upload(host_table_);
  }
  const int beams = std::ranges::max(host_table_, {}, &ops::SearchRow::beams).beams;
  recorded_step(beams > 1 ? beams + 1 : 1, prepare_repetition_rules(jobs))();
  table_.download(std::as_writable_bytes(std::span(host_table_)));
  timer.reset();
  tally().add(&Stats::steps, 1);
  tally().add(&Stats::tokens, std::ssize(jobs));

  std::span<const ops::SearchRow> rest = host_table_;
  for (WindowJob* job : jobs) {
    Decoding& decoding = *decodings_[job->slot];
    const auto rows = rest.first(decoding.rows().size());
    rest = rest.subspan(rows.size());
    job->guard([&] {
      if (!decoding.follow(rows)) return;
      timer.emplace(tally(), &Stats::alignment_seconds);
      decoding.conclude(aligner_, key_sizes_[job->slot]);
      vacate(job->slot);
    });
  }
}

}  // namespace melisma::whisper
