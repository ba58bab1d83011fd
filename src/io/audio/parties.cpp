#include "io/audio/parties.h"

#include <algorithm>
#include <cmath>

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

Flags find_unexplained(std::span<const float> victim, const Levels& ringing, const Leak& leak,
                       float own_margin = kOwnMargin) {
  const float margin = std::max(leak.gain, kMinLeak) + own_margin;
  Flags unexplained(victim.size());
  for (int t = 0; t < std::ssize(victim); ++t) {
    // The cause of what is near either end may lie outside.
    const bool is_known = t - leak.hops >= 0 && t - leak.hops < std::ssize(victim);
    unexplained[t] = is_known && victim[t] > reaching(ringing, t, leak.hops) + margin;
  }
  return without_short_runs(std::move(unexplained), kMinRunHops);
}

Flags at_least(std::span<const float> levels, float floor) {
  Flags flags(levels.size());
  for (size_t t = 0; t < levels.size(); ++t) flags[t] = levels[t] >= floor;
  return flags;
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

/// Whether `other`, where it is over `floor`, swells and fades as a hall would ring with `speech`.
bool rings_with(std::span<const float> speech, std::span<const float> other, float floor) {
  constexpr float kKept = 0.85f;  // Of the power, from hop to hop.
  constexpr double kMinCorrelation = 0.55;
  double count = 0;
  std::array<double, 2> sums{};
  std::array<double, 3> products{};
  float ringing = 0;
  for (size_t t = 0; t < speech.size(); ++t) {
    ringing = kKept * ringing + std::pow(10.0f, speech[t] / 10);
    if (other[t] < floor) continue;
    const double a = std::max(decibels(ringing), floor);
    const double b = other[t];
    ++count;
    sums = {sums[0] + a, sums[1] + b};
    products = {products[0] + a * a, products[1] + b * b, products[2] + a * b};
  }
  return count * products[2] - sums[0] * sums[1] >
         kMinCorrelation * std::sqrt((count * products[0] - sums[0] * sums[0]) *
                                     (count * products[1] - sums[1] * sums[1]));
}

/// The hops, in the pauses between the syllables, in which `other` shows that it is no copy of the
/// speech. Nothing unless it mostly does.
std::optional<Flags> find_undeterred(std::span<const float> speech, const Flags& syllables,
                                     std::span<const float> other) {
  constexpr float kHarmless = 20;  // Decibels under the top level of the speech.
  constexpr float kMaxFollowing = 0.4f;
  constexpr int kReach = hops_in(0.5);
  const int hops = static_cast<int>(speech.size());
  const float harmless = top_level(speech) - kHarmless;
  Flags undeterred(hops);
  int disturbed = 0;
  int unfollowed = 0;
  for (int t = 0; t < hops; ++t) {
    if (!syllables[t] || other[t] < harmless) continue;
    ++disturbed;
    const auto dip = std::min_element(speech.begin() + std::max(t - kReach, 0),
                                      speech.begin() + std::min(t + kReach, hops)) -
                     speech.begin();
    if (other[t] - other[dip] > kMaxFollowing * (speech[t] - speech[dip])) continue;
    ++unfollowed;
    undeterred[dip] = 1;
  }
  if (unfollowed < std::max(hops_in(0.5), 2 * disturbed / 3)) return {};
  return widened(undeterred, 1, 1);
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
  const Flags is_loud = at_least(loud, top - kLoudRange);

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
  const Flags audible = at_least(quiet, noise + kSyllableRise);
  if (!is_speech(quiet, both(own, audible), lively)) return {};
  first.echo_hops = find_leak(loud, is_loud, quiet, 0, kMaxEchoHops).hops;
  second.echo_hops = find_leak(quiet, second.speaks, loud, 0, kMaxEchoHops).hops;
  return parties;
}

std::optional<Parties> find_speech_beside_sound(std::span<const float> left,
                                                std::span<const float> right) {
  const std::array levels = {left, right};
  for (int side = 0; side < 2; ++side) {
    const float floor = top_level(levels[side]) - kLoudRange;
    const Flags syllables = find_lively(levels[side], kSyllableRise, floor);
    const std::optional sounds = find_undeterred(levels[side], syllables, levels[1 - side]);
    if (!sounds || !is_speech(levels[side], at_least(levels[side], floor), syllables)) continue;
    if (rings_with(levels[side], levels[1 - side], floor - 2 * kLoudRange)) continue;
    Parties parties;
    parties[side].speaks = syllables;
    parties[1 - side].speaks = *sounds;
    return parties;
  }
  return {};
}

bool may_hide_party(std::span<const float> left, std::span<const float> right) {
  constexpr float kMinImbalance = 8;
  constexpr float kMargin = 8;
  constexpr float kDecay = 3;  // A line's echo hardly rings.
  const float imbalance = top_level(left) - top_level(right);
  if (std::abs(imbalance) < kMinImbalance) return false;
  const std::span loud = imbalance > 0 ? left : right;
  const std::span quiet = imbalance > 0 ? right : left;
  const float top = top_level(loud);
  const Flags is_loud = at_least(loud, top - kLoudRange);
  const Flags lively = find_lively(quiet, kSyllableRise, top - kMaxRange);
  const Levels ringing = with_decay(loud, kDecay);
  const auto has_more = [&](int min_hops, int max_hops) {
    const Leak leak = find_leak(loud, is_loud, quiet, min_hops, max_hops);
    return count_of(both(find_unexplained(quiet, ringing, leak, kMargin), lively)) >=
           kMinSpeechHops;
  };
  return has_more(0, 0) && has_more(0, kMaxEchoHops);
}

}  // namespace melisma::io
