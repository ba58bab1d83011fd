#include "models/parakeet/decoder.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "core/backend.h"

namespace melisma::parakeet {
namespace {

/// It reads no position, since there is none of this number.
constexpr ops::TransducerRow kNoSearch = {.position = -1, .end = -1};

Tensor column_of(const Tensor& table, size_t offset) {
  return table.select(1, static_cast<int64_t>(offset / sizeof(int32_t)));
}

}  // namespace

Decoder::Decoder(const Network& network, int64_t slots)
    : network_(network), searches_(slots, kNoSearch), has_bonuses_(slots) {
  const Config& config = network.config;
  const Device& device = network.device;
  const int64_t width = config.decoder_width;
  encoded_ = Tensor::empty(device, {slots * kWindowPositions, width}, network.activation_type);
  table_ = Tensor::empty(device, {slots, ops::kTransducerRowWords}, DType::i32);
  states_ =
      Tensor::empty(device, {slots, (config.decoder_layers + 1) * width}, network.activation_type);
  cells_ = Tensor::empty(device, {config.decoder_layers, slots, width});
  gates_ = Tensor::empty(device, {slots, 4 * width});
  joined_ = Tensor::empty(device, {slots, width}, network.activation_type);
  logits_ = Tensor::empty(device, {slots, network.joint.weights.outputs()});
  bonuses_ = Tensor::empty(device, {slots, config.tokens});
  history_ = Tensor::empty(device, {kRoundSteps * table_.count()}, DType::i32);
  ops::fill(0, states_);
  ops::fill(0, bonuses_);
}

int64_t Decoder::bytes_per_slot(const Network& network) {
  const int64_t values =
      kWindowPositions * network.config.decoder_width + 2 * network.config.tokens;
  return values * static_cast<int64_t>(sizeof(float));
}

Tensor Decoder::encoded(int64_t slot, int64_t positions) const {
  return encoded_.slice(0, slot * kWindowPositions, slot * kWindowPositions + positions);
}

void Decoder::start(int64_t slot, int64_t positions) {
  ops::fill(0, states_.select(0, slot));
  ops::fill(0, cells_.select(1, slot));
  if (has_bonuses_[slot]) ops::fill(0, bonuses_.select(0, slot));
  has_bonuses_[slot] = false;
  // The blank stands for the start of the text, and is the prediction network's first input.
  searches_[slot] = {.position = static_cast<int32_t>(slot * kWindowPositions),
                     .end = static_cast<int32_t>(slot * kWindowPositions + positions),
                     .token = network_.config.rules.blank,
                     .emitted = 1};
  table_is_stale_ = true;
}

void Decoder::stop(int64_t slot) noexcept {
  searches_[slot] = kNoSearch;
  table_is_stale_ = true;
}

void Decoder::set_bonuses(int64_t slot, std::span<const float> bonuses) {
  bonuses_.select(0, slot).upload(std::as_bytes(bonuses));
  has_bonuses_[slot] = true;
}

void Decoder::issue_step(int64_t slots, bool with_bonuses) const {
  const auto used = [&](const Tensor& all) { return all.slice(0, 0, slots); };
  const int64_t width = network_.config.decoder_width;
  const auto states = [&](int64_t first, int64_t count) {
    return used(states_).slice(1, first * width, (first + count) * width);
  };
  const Tensor table = used(table_);
  const Tensor gates = used(gates_);
  const Tensor joined = used(joined_);

  ops::embedding(network_.token_embedding, column_of(table, offsetof(ops::TransducerRow, token)),
                 states(0, 1));
  int64_t layer = 0;
  for (const nn::Linear& to_gates : network_.lstm_gates) {
    to_gates.apply(states(layer, 2), gates);
    ops::lstm_step(gates, column_of(table, offsetof(ops::TransducerRow, emitted)),
                   used(cells_.select(0, layer)), states(layer + 1, 1));
    ++layer;
  }
  ops::embedding(encoded_, column_of(table, offsetof(ops::TransducerRow, position)), joined);
  network_.prediction_projection.add_to(states(layer, 1), joined);
  ops::relu(joined, joined);
  network_.joint.apply(joined, used(logits_));
  ops::advance_transducer(used(logits_), with_bonuses ? used(bonuses_) : Tensor(),
                          network_.config.rules, table);
}

int64_t Decoder::slots_in_use() const {
  int64_t slots = std::ssize(searches_);
  while (slots > 0 && searches_[slots - 1].end == kNoSearch.end) --slots;
  return slots;
}

int64_t Decoder::issue_round(int64_t slots, bool is_long) {
  bool with_bonuses = false;  // They need the host at every step.
  for (int64_t slot = 0; slot < slots; ++slot)
    with_bonuses |= has_bonuses_[slot] && searches_[slot].end != kNoSearch.end;
  const int64_t steps = is_long && !with_bonuses ? kRoundSteps : 1;
  const Tensor table = table_.slice(0, 0, slots);
  issued_ = steps > 1 ? nn::shaped(history_, {steps, slots, ops::kTransducerRowWords})
                      : table.unsqueeze(0);
  if (std::exchange(table_is_stale_, false)) table_.upload(std::as_bytes(std::span(searches_)));
  std::function<void()>& round = recorded_rounds_[{slots, steps, with_bonuses}];
  if (!round) {
    round = network_.device.backend().record([=, this, history = issued_] {
      for (int64_t step = 0; step < steps; ++step) {
        issue_step(slots, with_bonuses);
        if (steps > 1) ops::copy(table, history.select(0, step));
      }
    });
  }
  round();
  return steps;
}

int64_t Decoder::fetch_round() {
  if (!issued_) return 0;
  const Tensor issued = std::exchange(issued_, {});
  fetched_slots_ = issued.extent(1);
  fetched_.resize(issued.extent(0) * fetched_slots_);
  issued.download(std::as_writable_bytes(std::span(fetched_)));
  for (int64_t slot = 0; slot < fetched_slots_; ++slot) {
    if (searches_[slot].end != kNoSearch.end)
      searches_[slot] = std::span(fetched_).last(fetched_slots_)[slot];
  }
  return issued.extent(0);
}

ops::TransducerRow Decoder::search(int64_t slot, int64_t step) const {
  ops::TransducerRow row = fetched_[step * fetched_slots_ + slot];
  row.position -= static_cast<int32_t>(slot * kWindowPositions);
  row.end -= static_cast<int32_t>(slot * kWindowPositions);
  return row;
}

}  // namespace melisma::parakeet
