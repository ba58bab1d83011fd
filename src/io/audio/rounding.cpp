#include "io/audio/rounding.h"

#include <algorithm>
#include <cmath>

#include "io/audio/hop_levels.h"

namespace melisma::io {
namespace {

/// Lossy codecs overshoot full scale, but by less than this.
constexpr float kMaxOrdinaryPeak = 2;
/// 64 steps of 16 bits, or -54 dB.
constexpr float kMinOrdinaryPeak = 1.0f / 512;
constexpr int64_t kMaxHeldSamples = 30 * kSampleRate;

float peak_of(const Piece& piece) {
  float peak = 0;
  for (const float sample : piece.mix) peak = std::max(peak, std::abs(sample));
  for (const std::vector<float>& lane : piece.lanes) {
    for (const float sample : lane) peak = std::max(peak, std::abs(sample));
  }
  return peak;
}

/// Whether there is more in them than steady noise.
bool are_lively(const std::deque<Piece>& pieces) {
  constexpr float kRise = 8;
  Levels levels;
  for (const Piece& piece : pieces) {
    for (int64_t i = 0; i + kHop <= piece.size(); i += kHop) {
      float level = piece.mix.empty() ? kSilentLevel : level_of(&piece.mix[i]);
      for (const std::vector<float>& lane : piece.lanes)
        level = std::max(level, level_of(&lane[i]));
      levels.push_back(level);
    }
  }
  return count_of(find_lively(levels, kRise, kSilentLevel)) >= hops_in(0.5);
}

void round_to_16_bits(Piece& piece) {
  if (!piece.rounded_mix.empty()) piece.mix = std::move(piece.rounded_mix);
  for (std::vector<float>& lane : piece.lanes) {
    for (float& sample : lane) {
      sample = std::clamp(std::rint(sample * 32768), -32768.0f, 32767.0f) / 32768;
    }
  }
}

}  // namespace

void Rounding::push(Piece piece) {
  const float peak = peak_of(piece);
  const bool is_16_bit = !piece.mix.empty() && piece.rounded_mix.empty();
  const bool is_ordinary = is_16_bit || peak >= kMinOrdinaryPeak;
  const bool is_lone_silence = peak == 0 && held_.empty();
  is_hot_ |= peak > kMaxOrdinaryPeak;
  held_samples_ += piece.size();
  held_.push_back(std::move(piece));
  if (is_ordinary) {
    was_ordinary_ = true;
    is_faint_ = false;
    release(!is_hot_);
  } else if (is_hot_ || is_faint_ || is_lone_silence) {
    release(false);
  } else if (held_samples_ >= kMaxHeldSamples) {
    is_faint_ = are_lively(held_);
    release(!is_faint_);
  }
}

void Rounding::finish() { release(was_ordinary_); }

void Rounding::release(bool round) {
  for (Piece& piece : held_) {
    if (round) round_to_16_bits(piece);
    decided_.push_back(std::move(piece));
  }
  held_.clear();
  held_samples_ = 0;
}

std::optional<Piece> Rounding::pop() {
  if (decided_.empty()) return {};
  Piece piece = std::move(decided_.front());
  decided_.pop_front();
  return piece;
}

}  // namespace melisma::io
