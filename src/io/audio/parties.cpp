#include "io/audio/parties.h"

#include <algorithm>

namespace melisma::io {
namespace {

// All in decibels.
constexpr float kSyllableRise = 12;
/// A channel is loud within this of its top level.
constexpr float kLoudRange = 12;
/// The quieter party's syllables are within this of the louder one's top level.
constexpr float kMaxRange = 60;
/// How far a voice must stand over what the other channel explains. Crosstalk of -15 dB each way
/// leaves 30; panning, spaced microphones and rooms leave less than 20.
constexpr float kOwnMargin = 22;
/// Joint stereo codecs leak in bursts, so this much is assumed even where none is measured.
constexpr float kMinLeak = -52;

constexpr int kMinRunHops = 3;
constexpr int kMinSpeechHops = hops_in(0.2);

struct Leak {
  float gain = kSilentLevel;
  int hops = 0;
};

/// Leakage is a floor under the victim while the source sounds. So its gain is a low quantile of
/// their ratio, and that is highest at its true delay.
Leak find_leak(std::span<const float> source, const Flags& sounds, std::span<const float> victim,
               int min_hops, int max_hops) {
  constexpr double kShare = 0.15;
  std::vector<int> times;
  for (int t = 0; t < std::ssize(source); ++t) {
    if (sounds[t]) times.push_back(t);
  }
  Leak best;
  for (int hops = min_hops; hops <= max_hops; ++hops) {
    Levels ratios;
    ratios.reserve(times.size());
    for (const int t : times) {
      if (t + hops >= 0 && t + hops < std::ssize(victim)) {
        ratios.push_back(victim[t + hops] - source[t]);
      }
    }
    if (2 * ratios.size() <= times.size()) continue;
    const float gain = quantile(std::move(ratios), kShare);
    if (gain > best.gain) best = {gain, hops};
  }
  return best;
}

Flags find_unexplained(std::span<const float> victim, const Levels& ringing, const Leak& leak) {
  const float margin = std::max(leak.gain, kMinLeak) + kOwnMargin;
  Flags unexplained(victim.size());
  for (int t = 0; t < std::ssize(victim); ++t) {
    // The cause of what is near either end may lie outside.
    const bool is_known = t - leak.hops >= 0 && t - leak.hops < std::ssize(victim);
    unexplained[t] = is_known && victim[t] > reaching(ringing, t, leak.hops) + margin;
  }
  return without_short_runs(std::move(unexplained), kMinRunHops);
}

Flags both(Flags first, const Flags& second) {
  for (size_t t = 0; t < first.size(); ++t) first[t] &= second[t];
  return first;
}

/// Whether most of the loudest of the chosen hops are syllables, which in music they are not.
bool is_speech(std::span<const float> levels, const Flags& chosen, const Flags& lively) {
  constexpr float kRange = 6;
  Levels own;
  for (size_t t = 0; t < levels.size(); ++t) {
    if (chosen[t]) own.push_back(levels[t]);
  }
  const float floor = top_level(own) - kRange;
  int balance = 0;
  for (size_t t = 0; t < levels.size(); ++t) {
    if (chosen[t] && levels[t] >= floor) balance += lively[t] ? 1 : -1;
  }
  return balance > 0;
}

}  // namespace

float reaching(std::span<const float> ringing, int t, int echo_hops) {
  const int cause = std::clamp(t - echo_hops, 0, static_cast<int>(ringing.size()) - 1);
  return std::max(ringing[t], ringing[cause]);
}

std::optional<Parties> find_parties(std::span<const float> left, std::span<const float> right) {
  const std::array tops = {top_level(left), top_level(right)};
  const int louder = tops[1] > tops[0];
  const std::span loud = louder == 0 ? left : right;
  const std::span quiet = louder == 0 ? right : left;
  const float top = tops[louder];
  Flags is_loud(loud.size());
  for (size_t t = 0; t < loud.size(); ++t) is_loud[t] = loud[t] >= top - kLoudRange;

  // Other delays can only explain more, so most stereo is settled without searching them.
  const Levels ringing = with_decay(loud);
  const Flags unexplained = find_unexplained(quiet, ringing, find_leak(loud, is_loud, quiet, 0, 0));
  if (count_of(unexplained) < kMinSpeechHops) return {};
  const Flags lively = find_lively(quiet, kSyllableRise, top - kMaxRange);
  if (count_of(both(unexplained, lively)) < kMinSpeechHops) return {};

  Parties parties;
  Party& first = parties[louder];
  Party& second = parties[1 - louder];
  first.speaks = find_lively(loud, kSyllableRise, top - kLoudRange);
  const Leak leak = find_leak(loud, is_loud, quiet, -kMaxEchoHops, kMaxEchoHops);
  const Flags own = find_unexplained(quiet, ringing, leak);
  second.speaks = both(own, lively);
  if (std::min(count_of(first.speaks), count_of(second.speaks)) < kMinSpeechHops) return {};
  if (!is_speech(loud, is_loud, first.speaks)) return {};
  // Unexplained hops can be mere noise, so only those that stand over the rest are judged.
  const float noise = quantile({quiet.begin(), quiet.end()}, 0.1);
  Flags audible(quiet.size());
  for (size_t t = 0; t < quiet.size(); ++t) audible[t] = quiet[t] > noise + kSyllableRise;
  if (!is_speech(quiet, both(own, audible), lively)) return {};
  first.echo_hops = find_leak(loud, is_loud, quiet, 0, kMaxEchoHops).hops;
  second.echo_hops = find_leak(quiet, second.speaks, loud, 0, kMaxEchoHops).hops;
  return parties;
}

}  // namespace melisma::io
