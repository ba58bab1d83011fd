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
/// A remote device takes so many steps for each download. A search that ends idles for the rest.
constexpr int64_t kRoundSteps = 4;
/// The most rows of an opening pass that is recorded. More keep the device busy as they are issued.
constexpr int64_t kMostRecordedRows = 64;

/// The same bits, of the start of a buffer.
Tensor as_floats(const Tensor& words) {
  const std::shared_ptr<Buffer> buffer(std::make_shared<Tensor>(words), &words.buffer());
  return Tensor::over(buffer, words.shape(), {1}, DType::f32);
}

}  // namespace

WhisperBatch::WhisperBatch(const Network& network, const BatchSize& size, Tally& tally)
    : Batch(size, tally, network.device.backend().traits()),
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
      report_(Tensor::empty(network.device,
                            {size.slots + kRoundSteps * size.sequences * ops::kSearchRowWords},
                            DType::i32)),
      no_speech_(as_floats(report_.slice(0, 0, size.slots))),
      candidate_ids_(Tensor::empty(network.device, {int64_t{size.sequences} * (ops::kMaxBeams + 1)},
                                   DType::i32)),
      candidate_logprobs_(Tensor::empty(network.device, candidate_ids_.shape())),
      key_sizes_(size.slots),
      decodings_(size.slots) {
  ops::fill(0, no_speech_);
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
  issue_listening(pass);          // Its many small launches queue up behind the pass.
  network_.device.synchronize();  // So that its time counts as the encoder's.
  return true;
}

Tensor WhisperBatch::no_speech_probs(const Tensor& logits) const {
  ops::softmax(logits, logits);
  return logits.select(1, network_.tokenizer.special().no_speech);
}

void WhisperBatch::issue_listening(Jobs pass) {
  std::vector<int32_t> slots;
  int64_t stretches = 0;
  for (const WindowJob* job : pass) {
    if (!job->needs_listening()) continue;
    slots.push_back(static_cast<int32_t>(job->slot));
    stretches += std::ssize(job->request.stretches);
  }
  if (slots.empty()) return;
  const Tensor hidden = listener_.listen(decoder_.memories(), slots, stretches);
  const SpecialTokens& special = network_.tokenizer.special();
  const int64_t count = special.language_count;
  listened_ = Tensor::empty(network_.device, {hidden.extent(0), count + 1});
  ops::fill(0, listened_);
  for (int64_t first = 0; first < hidden.extent(0); first += decoder_.max_logit_rows()) {
    const int64_t end = std::min(hidden.extent(0), first + decoder_.max_logit_rows());
    const Tensor logits = decoder_.logits(hidden.slice(0, first, end));
    ops::copy(logits.slice(1, special.first_language, special.first_language + count),
              listened_.slice(0, first, end).slice(1, 0, count));
    if (first > 0) continue;
    ops::copy(no_speech_probs(logits.slice(0, 0, std::ssize(slots))),
              listened_.slice(0, 0, std::ssize(slots)).select(1, count));
  }
}

void WhisperBatch::listen(Jobs jobs) {
  const Tally::Timer timer(tally(), &Stats::decoder_seconds);
  const std::vector<float> values = listened_.to_floats();
  const int64_t count = listened_.extent(1) - 1;
  const auto row = [&](int64_t index) { return values.begin() + index * (count + 1); };
  int64_t next_stretch = std::ssize(jobs);
  for (int64_t i = 0; i < std::ssize(jobs); ++i) {
    WindowJob& job = *jobs[i];
    std::vector<float> own(row(i), row(i) + count);
    for (size_t left = job.request.stretches.size(); left > 0; --left, ++next_stretch)
      own.insert(own.end(), row(next_stretch), row(next_stretch) + count);
    job.guard([&] { job.listened(listening_of(network_, job.settings(), own, row(i)[count])); });
  }
}

void WhisperBatch::decode(Jobs jobs) {
  const std::vector<WindowJob*> over = follow_steps(jobs);
  std::vector<WindowJob*> searching;
  std::vector<WindowJob*> fresh;
  WindowJob* forced = nullptr;
  for (WindowJob* job : jobs) {
    if (job->stage != WindowJob::Stage::decoding || std::ranges::count(over, job) > 0) continue;
    if (!job->request.attempt.forced.empty()) {
      forced = job;
      continue;
    }
    searching.push_back(job);
    if (!decodings_[job->slot]) fresh.push_back(job);
  }
  if (forced != nullptr) {
    const Tally::Timer timer(tally(), &Stats::alignment_seconds);
    table_ = {};
    forced->guard([&] { Decoding(network_, *forced).force(aligner_, key_sizes_[forced->slot]); });
  } else if (!searching.empty()) {
    if (!fresh.empty()) begin_searches(fresh);
    issue_steps(searching);
  }
  // After the steps, so that the device has work while these are issued.
  for (WindowJob* job : is_remote() ? over : follow_steps(jobs)) job->guard([&] { finish(*job); });
}

void WhisperBatch::finish(WindowJob& job) {
  const Tally::Timer timer(tally(), &Stats::alignment_seconds);
  Decoding decoding = *std::exchange(decodings_[job.slot], std::nullopt);
  if (!job.settings().batched) {
    table_ = {};  // The second pass takes its place.
    return decoding.conclude_sequential(aligner_, key_sizes_[job.slot]);
  }
  conclude(job, [&job, align = decoding.conclude(aligner_, key_sizes_[job.slot])] {
    job.result.alignment = align();
  });
}

void WhisperBatch::vacate(int64_t slot) noexcept {
  if (decodings_[slot]) table_ = {};
  decodings_[slot].reset();
}

Tensor WhisperBatch::run_rows(std::vector<ops::SearchRow> rows) {
  if (std::ssize(rows) > kMostRecordedRows)
    return decoder_.forward(decoder_.upload(std::move(rows)));
  const int64_t count = padded(std::ssize(rows), decoder_.max_rows());
  const Tensor table = decoder_.upload(std::move(rows), count);
  std::function<void()>& opening = recorded_openings_[count];
  if (!opening) opening = network_.device.backend().record([=, this] { decoder_.forward(table); });
  opening();
  return decoder_.latest_result(count);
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
    const Tensor hidden = run_rows(std::move(rows));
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
  const Tensor no_speech = no_speech_probs(decoder_.logits(run_prefills(prefills)));
  for (int64_t i = 0; i < std::ssize(prefills); ++i) {
    ops::copy(no_speech.select(0, i), no_speech_.select(0, jobs[i]->slot));
    prefills[i].decoding->begin_search(decoder_);
  }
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

void WhisperBatch::issue_steps(Jobs jobs) {
  const Tally::Timer timer(tally(), &Stats::decoder_seconds);
  std::vector<ops::SearchRow> rows;
  for (const WindowJob* job : jobs) {
    Decoding& decoding = *decodings_[job->slot];
    decoding.first_row = rows.size();
    rows.insert(rows.end(), decoding.rows().begin(), decoding.rows().end());
  }
  const int beams = std::ranges::max(rows, {}, &ops::SearchRow::beams).beams;
  const int64_t room = network_.shape.text_positions -
                       std::ranges::max(rows, {}, &ops::SearchRow::position).position;
  const bool has_rules = prepare_repetition_rules(jobs);  // They need the host at every step.
  const int64_t count = has_rules ? std::ssize(rows) : padded(std::ssize(rows), size().sequences);
  if (!table_) table_ = decoder_.upload(std::move(rows), count);
  const int64_t steps = is_remote() && !has_rules ? std::min(kRoundSteps, room) : 1;
  issued_ = nn::shaped(report_.slice(0, size().slots, report_.count()),
                       {steps, count, ops::kSearchRowWords});
  const std::function<void()>& step = recorded_step(beams > 1 ? beams + 1 : 1, has_rules);
  for (int64_t i = 0; i < steps; ++i) {
    step();
    ops::copy(table_, issued_.select(0, i));
  }
  tally().add(&Stats::steps, steps);
}

std::vector<WindowJob*> WhisperBatch::follow_steps(Jobs jobs) {
  if (!issued_) return {};
  const Tally::Timer timer(tally(), &Stats::decoder_seconds);
  const Tensor issued = std::exchange(issued_, {});
  const size_t stride = issued.extent(1);
  std::vector<ops::SearchRow> history(issued.extent(0) * stride);
  std::vector<float> words(size().slots + issued.count());
  report_.slice(0, 0, std::ssize(words)).download(std::as_writable_bytes(std::span(words)));
  std::ranges::copy(std::as_bytes(std::span(words).last(issued.count())),
                    std::as_writable_bytes(std::span(history)).begin());
  std::vector<WindowJob*> over;
  int64_t tokens = 0;
  for (WindowJob* job : jobs) {
    std::optional<Decoding>& decoding = decodings_[job->slot];
    if (!decoding || !decoding->first_row) continue;
    job->result.no_speech_prob = words[job->slot];
    job->guard([&] {
      for (size_t at = *std::exchange(decoding->first_row, {}); at < history.size(); at += stride) {
        ++tokens;
        if (decoding->follow(std::span(history).subspan(at, decoding->rows().size())))
          return over.push_back(job);
      }
    });
    if (job->failure) vacate(job->slot);
  }
  if (!over.empty()) table_ = {};
  tally().add(&Stats::tokens, tokens);
  return over;
}

}  // namespace melisma::whisper
