#include "io/audio/hop_levels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace melisma::io {
namespace {

/// A sample less the one this far before it has most of 2 kHz, and 28 dB less of 50 Hz.
constexpr int kLag = 4;
constexpr int kTerms = kHop - kLag;

/// Partial sums, which compilers keep in one vector.
using Sums = std::array<float, kLag>;

/// White noise keeps its power.
float mean_of(const Sums& sums) { return (sums[0] + sums[1] + sums[2] + sums[3]) / (2 * kTerms); }

}  // namespace

float decibels(float power) { return std::max(10 * std::log10(power + 1e-35f), kSilentLevel); }

float level_of(const float* hop) { return levels_of(hop, hop).first; }

PairLevels levels_of(const float* first_hop, const float* second_hop) {
  Sums first{};
  Sums second{};
  Sums product{};
  for (int i = 0; i < kTerms; i += kLag) {
    for (int k = 0; k < kLag; ++k) {
      const float a = first_hop[i + k + kLag] - first_hop[i + k];
      const float b = second_hop[i + k + kLag] - second_hop[i + k];
      first[k] += a * a;
      second[k] += b * b;
      product[k] += a * b;
    }
  }
  const float scale = std::sqrt(mean_of(first)) * std::sqrt(mean_of(second));
  return {decibels(mean_of(first)), decibels(mean_of(second)),
          scale > 0 ? mean_of(product) / scale : 0};
}

float quantile(Levels values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

float top_level(std::span<const float> levels) {
  if (levels.empty()) return kSilentLevel;
  const double share = std::max(1 - static_cast<double>(hops_in(0.25)) / levels.size(), 0.5);
  return quantile({levels.begin(), levels.end()}, share);
}

Flags find_lively(std::span<const float> levels, float rise, float floor) {
  constexpr size_t kReach = hops_in(0.5);
  Flags lively(levels.size());
  for (size_t t = 0; t < levels.size(); ++t) {
    if (levels[t] < floor) continue;
    const auto is_dip = [&](float level) { return level <= levels[t] - rise; };
    lively[t] = std::ranges::any_of(levels.first(t).last(std::min(t, kReach)), is_dip) &&
                std::ranges::any_of(levels.subspan(t, std::min(levels.size() - t, kReach)), is_dip);
  }
  return lively;
}

Levels with_decay(std::span<const float> levels, float decay) {
  Levels ringing(levels.size());
  float held = kSilentLevel;
  for (size_t t = 0; t < levels.size(); ++t) {
    // A delay is no whole number of hops, so the next hop counts too.
    held = std::max({held - decay, levels[t], levels[std::min(t + 1, levels.size() - 1)]});
    ringing[t] = held;
  }
  return ringing;
}

Flags without_short_runs(Flags flags, int hops) {
  for (auto start = flags.begin(); start != flags.end();) {
    const auto end = std::find(start, flags.end(), 0);
    if (end - start < hops) std::fill(start, end, 0);
    start = std::find(end, flags.end(), 1);
  }
  return flags;
}

Flags without_strays(const Flags& flags, int reach, int count) {
  const int size = static_cast<int>(flags.size());
  Flags kept(size);
  for (int t = 0; t < size; ++t) {
    const int from = std::max(t - reach, 0);
    const int to = std::min(t + reach + 1, size);
    kept[t] = flags[t] && count_of(std::span(flags).subspan(from, to - from)) >= count;
  }
  return kept;
}

Flags widened(const Flags& flags, int before, int after) {
  const int size = static_cast<int>(flags.size());
  Flags wide(size);
  int filled = 0;
  for (int t = 0; t < size; ++t) {
    if (!flags[t]) continue;
    const int end = std::min(t + after + 1, size);
    std::fill(wide.begin() + std::max(t - before, filled), wide.begin() + end, 1);
    filled = end;
  }
  return wide;
}

Flags inverted(Flags flags) {
  for (uint8_t& flag : flags) flag = !flag;
  return flags;
}

Flags both(Flags first, const Flags& second) {
  for (size_t t = 0; t < first.size(); ++t) first[t] &= second[t];
  return first;
}

Flags either(Flags first, const Flags& second) {
  for (size_t t = 0; t < first.size(); ++t) first[t] |= second[t];
  return first;
}

int count_of(std::span<const uint8_t> flags) {
  return std::accumulate(flags.begin(), flags.end(), 0);
}

std::vector<float> gated(std::span<const float> lane, const Flags& closed, int first, int end) {
  std::vector<float> samples(static_cast<size_t>(end - first) * kHop);
  for (int t = first; t < end; ++t) {
    if (closed[t]) continue;
    const bool fades_in = t > 0 && closed[t - 1];
    const bool fades_out = t + 1 < std::ssize(closed) && closed[t + 1];
    for (int i = 0; i < kHop; ++i) {
      const float rise = static_cast<float>(i) / kHop;
      samples[(t - first) * kHop + i] =
          lane[t * kHop + i] * (fades_in ? rise : 1) * (fades_out ? 1 - rise : 1);
    }
  }
  return samples;
}

}  // namespace melisma::io
