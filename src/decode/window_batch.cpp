#include "decode/window_batch.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma {
namespace {

using Stats = TranscriberStats;

/// A lone space, in all three vocabularies.
constexpr int32_t kBlankToken = 220;
/// From this many slots on, an idle one costs a step next to nothing.
constexpr size_t kMinSlotsToSpare = 8;
/// In steps; about the tokens of 15 s of speech. A stream of short clips cannot halt a long file.
constexpr int kMaxEncodingDelay = 48;

template <class T>
T take_lowest(std::set<T>& free) {
  return free.extract(free.begin()).value();
}

}  // namespace

WindowBatch::WindowBatch(const Network& network, int64_t slots, int64_t sequences, Tally& tally)
    : network_(network),
      tally_(tally),
      encoder_(network),
      decoder_(network, slots, sequences),
      max_stretches_(encoder_.max_rows() / kWindowPositions * WindowRequest::kMaxStretches),
      listener_(network, slots, max_stretches_),
      aligner_(network, decoder_),
      suppressed_(Tensor::empty(network.device, {slots, divide_up(network.shape.vocabulary, 32)},
                                DType::i32)),
      start_rows_(
          Tensor::empty(network.device, {slots, network.shape.width}, network.activation_type)),
      candidate_ids_(Tensor::empty(network.device, {sequences * (ops::kMaxBeams + 1)}, DType::i32)),
      candidate_logprobs_(Tensor::empty(network.device, candidate_ids_.shape())) {
  const SpecialTokens& special = network.tokenizer.special();
  rule_tokens_ = {kBlankToken, special.end, special.no_timestamps, special.first_timestamp};
  for (int64_t slot = 0; slot < slots; ++slot) free_slots_.insert(slot);
  for (int32_t sequence = 0; sequence < sequences; ++sequence) free_sequences_.insert(sequence);
}

int64_t WindowBatch::siblings_of(const WindowRequest& request) const {
  return std::ranges::count_if(members_, [&](const Member& member) {
    return member.attempts.request().transcription == request.transcription;
  });
}

bool WindowBatch::has_room_for(const WindowRequest& request) const {
  const int spare =
      members_.size() + free_slots_.size() >= kMinSlotsToSpare && siblings_of(request) > 0 ? 1 : 0;
  return std::ssize(free_slots_) > spare &&
         std::ssize(free_sequences_) >= request.transcription->settings.width() + spare;
}

void WindowBatch::add(WindowJob job) {
  std::vector<int32_t> sequences(job.request.transcription->settings.width());
  for (int32_t& sequence : sequences) sequence = take_lowest(free_sequences_);
  members_.push_back(
      {Attempts(network_, std::move(job.request), take_lowest(free_slots_), std::move(sequences)),
       std::move(job.result)});
}

std::vector<WindowBatch::Member*> WindowBatch::at(Stage stage) {
  std::vector<Member*> found;
  for (Member& member : members_) {
    if (member.stage == stage) found.push_back(&member);
  }
  return found;
}

std::vector<WindowBatch::Member*> WindowBatch::due_for_encoding() {
  const auto is_lone = [&](const Member& member) {
    return siblings_of(member.attempts.request()) == 1;
  };
  std::vector<Member*> due = at(Stage::encode);
  std::stable_partition(due.begin(), due.end(), [&](Member* member) { return is_lone(*member); });
  if (due.empty() || is_lone(*due[0])) return due;
  if (std::ranges::any_of(members_, is_lone) && ++encoding_delay_ <= kMaxEncodingDelay) return {};
  encoding_delay_ = 0;
  return due;
}

template <class Work>
void WindowBatch::guarded(Member& member, const Work& work) {
  try {
    work();
  } catch (...) {
    member.result.set_exception(std::current_exception());
    member.stage = Stage::gone;
  }
}

void WindowBatch::advance() noexcept {
  try {
    if (const auto unencoded = due_for_encoding(); !unencoded.empty()) {
      encode(unencoded);
    } else if (const auto unstarted = at(Stage::start); !unstarted.empty()) {
      start(unstarted);
    } else {
      step(at(Stage::search));
    }
  } catch (...) {  // The device failed, which concerns them all.
    for (Member& member : members_) {
      if (member.stage != Stage::gone) guarded(member, [] { throw; });
    }
  }
  std::erase_if(members_, [&](const Member& member) {
    const Attempts& attempts = member.attempts;
    if (member.stage != Stage::gone && !attempts.request().transcription->abandoned) return false;
    free_slots_.insert(attempts.slot());
    free_sequences_.insert(attempts.sequences().begin(), attempts.sequences().end());
    table_ = {};
    return true;
  });
}

void WindowBatch::encode(std::span<Member* const> members) {
  std::optional<Tally::Timer> timer(std::in_place, tally_, &Stats::encoder_seconds);
  std::vector<EncoderWindow> windows;
  std::vector<Member*> listeners;
  int64_t rows = 0;
  int64_t stretches = 0;
  for (Member* member : members) {
    const Attempts& attempts = member->attempts;
    const WindowRequest& request = attempts.request();
    const bool listens = !request.attempt.language;
    EncoderWindow window{request.mel, request.attempt.fold_padding, attempts.slot(),
                         request.attempt.levels};
    if (listens) window.stretches = request.stretches;
    rows += window.rows();
    stretches += std::ssize(window.stretches);
    if (rows > encoder_.max_rows() || stretches > max_stretches_) break;
    windows.push_back(window);
    if (listens) listeners.push_back(member);
    suppressed_.select(0, window.slot)
        .upload(std::as_bytes(std::span(attempts.settings().suppressed)));
    member->stage = Stage::start;
  }
  encoder_.encode(windows, decoder_.memories(), listener_.stretch_memories());
  network_.device.synchronize();
  timer.reset();
  tally_.add(&Stats::windows, std::ssize(windows));
  if (!listeners.empty()) listen(listeners);
}

std::vector<float> WindowBatch::no_speech_probs(const Tensor& logits) const {
  ops::softmax(logits, logits);
  return logits.select(1, network_.tokenizer.special().no_speech).to_floats();
}

void WindowBatch::listen(std::span<Member* const> members) {
  const Tally::Timer timer(tally_, &Stats::decoder_seconds);
  std::vector<int32_t> slots;
  int64_t stretches = 0;
  for (const Member* member : members) {
    slots.push_back(static_cast<int32_t>(member->attempts.slot()));
    stretches += std::ssize(member->attempts.request().stretches);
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
    if (first == 0) no_speech = no_speech_probs(logits.slice(0, 0, std::ssize(members)));
  }

  auto next_stretch = languages.begin() + std::ssize(members) * count;
  for (int64_t i = 0; i < std::ssize(members); ++i) {
    Member& member = *members[i];
    std::vector<float> own(languages.begin() + i * count, languages.begin() + (i + 1) * count);
    const auto end = next_stretch + std::ssize(member.attempts.request().stretches) * count;
    own.insert(own.end(), std::exchange(next_stretch, end), end);
    guarded(member, [&] { move_on(member, member.attempts.listened(own, no_speech[i])); });
  }
}

Tensor WindowBatch::run_openings(std::span<const Opening> openings) {
  table_ = {};
  for (int64_t first = 0, end = 0; first < std::ssize(openings); first = end) {
    std::vector<ops::SearchRow> rows;
    std::vector<int64_t> starts;
    for (; end < std::ssize(openings) &&
           std::ssize(rows) + std::ssize(openings[end].tokens) <= decoder_.max_rows();
         ++end) {
      const Attempts& attempts = openings[end].member->attempts;
      const int32_t sequence = attempts.sequences()[0];
      decoder_.share_start(sequence, sequence, 0);
      starts.push_back(std::ssize(rows) + openings[end].start_position);
      int64_t position = 0;
      for (const int32_t token : openings[end].tokens) {
        rows.push_back(decoder_.row_for(token, position++, sequence, attempts.slot()));
      }
    }
    const Tensor hidden = decoder_.forward(decoder_.upload(rows));
    for (int64_t i = first; i < end; ++i)
      ops::copy(hidden.select(0, starts[i - first]), start_rows_.select(0, i));
  }
  return start_rows_.slice(0, 0, std::ssize(openings));
}

void WindowBatch::start(std::span<Member* const> members) {
  const Tally::Timer timer(tally_, &Stats::decoder_seconds);
  std::vector<Opening> openings;
  for (Member* member : members) {
    const Attempts& attempts = member->attempts;
    if (!repetition_rules_ && RepetitionRules::asked_by(attempts.settings().options)) {
      repetition_rules_.emplace(network_.device, sequences(), network_.shape.text_positions,
                                network_.shape.vocabulary);
    }
    Opening& opening = openings.emplace_back(
        Opening{member, attempts.initial_tokens(), attempts.start_position()});
    // The first step runs the last token, but the start token's logits are needed before that.
    if (std::ssize(opening.tokens) > opening.start_position + 1) opening.tokens.pop_back();
  }
  const std::vector<float> no_speech = no_speech_probs(decoder_.logits(run_openings(openings)));
  for (size_t i = 0; i < openings.size(); ++i) {
    openings[i].member->attempts.begin_search(decoder_, no_speech[i]);
    openings[i].member->stage = Stage::search;
  }
}

bool WindowBatch::prepare_repetition_rules(std::span<Member* const> members) {
  const auto asks = [](const Member* member) {
    return RepetitionRules::asked_by(member->attempts.settings().options);
  };
  if (!repetition_rules_ || std::ranges::none_of(members, asks)) return false;
  repetition_rules_->clear();
  for (const Member* member : members) {
    const Attempts& attempts = member->attempts;
    for (size_t row = 0; row < attempts.rows().size(); ++row) {
      repetition_rules_->add_row(attempts.settings().options, attempts.request().attempt.prefix,
                                 attempts.chosen(row));
    }
  }
  repetition_rules_->upload();
  return true;
}

std::function<void()>& WindowBatch::recorded_step(int64_t candidates, bool with_repetition_rules) {
  const Shape shape = {table_.extent(0), candidates};
  std::function<void()>& step = recorded_steps_[{shape[0], shape[1], with_repetition_rules}];
  if (step) return step;
  const Tensor ids = candidate_ids_.slice(0, 0, shape.count()).reshape(shape);
  const Tensor logprobs = candidate_logprobs_.slice(0, 0, shape.count()).reshape(shape);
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

void WindowBatch::step(std::span<Member* const> members) {
  std::optional<Tally::Timer> timer(std::in_place, tally_, &Stats::decoder_seconds);
  if (!table_) {
    host_table_.clear();
    for (Member* member : members) {
      const std::vector<ops::SearchRow>& rows = member->attempts.rows();
      host_table_.insert(host_table_.end(), rows.begin(), rows.end());
    }
    table_ = decoder_.upload(host_table_);
  }
  const int beams = std::ranges::max(host_table_, {}, &ops::SearchRow::beams).beams;
  recorded_step(beams > 1 ? beams + 1 : 1, prepare_repetition_rules(members))();
  table_.download(std::as_writable_bytes(std::span(host_table_)));
  timer.reset();
  tally_.add(&Stats::steps, 1);
  tally_.add(&Stats::tokens, std::ssize(members));

  std::span<const ops::SearchRow> rest = host_table_;
  for (Member* member : members) {
    const auto rows = rest.first(member->attempts.rows().size());
    rest = rest.subspan(rows.size());
    guarded(*member, [&] {
      if (!member->attempts.follow(rows)) return;
      table_ = {};
      timer.emplace(tally_, &Stats::alignment_seconds);
      move_on(*member, member->attempts.conclude(aligner_));
    });
  }
}

void WindowBatch::move_on(Member& member, Attempts::Next next) {
  using Next = Attempts::Next;
  if (next == Next::nothing) member.result.set_value(member.attempts.result());
  member.stage = next == Next::nothing    ? Stage::gone
                 : next == Next::encoding ? Stage::encode
                                          : Stage::start;
}

}  // namespace melisma
