#include "pipeline/voice_clusters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace melisma {
namespace {

/// A shorter print says more about what was said than about who said it.
constexpr double kTellingSeconds = 2;
/// One of this length can still show that somebody else speaks.
constexpr double kBriefSeconds = 0.6;
/// Prints are grouped while their mean likeness is above this.
constexpr float kTightLikeness = 0.45F;
/// Two groups of many prints are one person if their means are so alike.
constexpr double kSameSpeaker = 0.6;
/// What it takes from their likeness that two prints are from different channels or tracks.
constexpr float kOtherChannel = 0.25F;
/// No more are compared with each other at once. More are first grouped in blocks.
constexpr size_t kMostGroups = 1536;

struct VoiceGroup {
  std::vector<float> sum;  ///< Of its prints' directions.
  float count = 1;
  double seconds = 0;
  AudioOrigin origin;  ///< Of its larger part.

  VoicePrint mean() const { return {normalised(sum), seconds, origin}; }

  void absorb(const VoiceGroup& other) {
    if (other.seconds > seconds) origin = other.origin;
    std::ranges::transform(sum, other.sum, sum.begin(), std::plus());
    count += other.count;
    seconds += other.seconds;
  }
};

std::vector<VoicePrint> means_of(std::span<const VoiceGroup> groups) {
  std::vector<VoicePrint> means(groups.size());
  std::ranges::transform(groups, means.begin(), &VoiceGroup::mean);
  return means;
}

float penalty_between(const AudioOrigin& one, const AudioOrigin& other) {
  const bool is_apart =
      one.track != other.track || (one.channel && other.channel && *one.channel != *other.channel);
  return is_apart ? kOtherChannel : 0;
}

struct VoiceMerge {
  size_t one;
  size_t other;
  float likeness;
};

/// Average linkage, by a chain of nearest neighbours: every merge, the most alike first.
std::vector<VoiceMerge> merges_of(std::span<const VoiceGroup> groups) {
  const size_t size = groups.size();
  std::vector<float> table(size * size, -INFINITY);
  std::vector<float> counts;
  for (size_t i = 0; i < size; ++i) {
    counts.push_back(groups[i].count);
    for (size_t j = 0; j < i; ++j) {
      table[i * size + j] = table[j * size + i] =
          likeness(groups[i].sum, groups[j].sum) / (counts[i] * counts[j]) -
          penalty_between(groups[i].origin, groups[j].origin);
    }
  }
  std::vector<VoiceMerge> merges;
  std::vector<size_t> chain;
  while (merges.size() + 1 < size) {
    if (chain.empty()) chain.push_back(merges.empty() ? 0 : merges.back().one);
    const size_t last = chain.back();
    const auto row = std::span(table).subspan(last * size, size);
    const auto nearest = std::ranges::max_element(row);
    const size_t before = chain.size() > 1 ? chain[chain.size() - 2] : last;
    if (row[before] < *nearest) {
      chain.push_back(nearest - row.begin());
      continue;
    }
    merges.push_back({before, last, row[before]});
    chain.resize(chain.size() - 2);
    const float share = counts[last] / (counts[before] += counts[last]);
    for (size_t j = 0; j < size; ++j) {
      table[j * size + before] = table[before * size + j] =
          (1 - share) * table[before * size + j] + share * row[j];
      table[j * size + last] = -INFINITY;
    }
  }
  std::ranges::stable_sort(merges, std::greater(), &VoiceMerge::likeness);
  return merges;
}

std::vector<VoiceGroup> merged(std::span<const VoiceGroup> groups,
                               std::span<const VoiceMerge> merges) {
  std::vector<size_t> parents(groups.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  for (const VoiceMerge& merge : merges) parents[root(merge.other)] = root(merge.one);
  std::vector<VoiceGroup> result;
  std::map<size_t, size_t> places;
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto [place, is_new] = places.emplace(root(i), result.size());
    is_new ? result.push_back(groups[i]) : result[place->second].absorb(groups[i]);
  }
  return result;
}

std::vector<VoiceGroup> few_enough(std::vector<VoiceGroup> groups) {
  constexpr size_t kBlock = 512;
  while (groups.size() > kMostGroups) {
    std::vector<VoiceGroup> fewer;
    for (size_t first = 0; first < groups.size(); first += kBlock) {
      const auto block = std::span(groups).subspan(first, std::min(kBlock, groups.size() - first));
      const std::vector<VoiceMerge> merges = merges_of(block);
      for (VoiceGroup& group : merged(block, std::span(merges).first(block.size() / 2)))
        fewer.push_back(std::move(group));
    }
    groups = std::move(fewer);
  }
  return groups;
}

/// Lets each group, the smallest first, join the larger one that it has most `merit` with, if that
/// is not negative. Gives whether any did.
bool join_larger(std::vector<VoiceGroup>& groups, const auto& merit) {
  std::ranges::stable_sort(groups, std::greater(), &VoiceGroup::seconds);
  std::vector<VoicePrint> means = means_of(groups);
  const size_t size = groups.size();
  for (size_t i = size; i-- > 1;) {
    const auto larger = std::span(means).first(i);
    const auto best = std::ranges::max_element(
        larger, {}, [&](const VoicePrint& other) { return likeness(means[i], other); });
    if (merit(means[i], *best) < 0) continue;
    VoiceGroup& host = groups[best - larger.begin()];
    host.absorb(groups[i]);
    *best = host.mean();
    groups.erase(groups.begin() + static_cast<ptrdiff_t>(i));
  }
  return groups.size() < size;
}

/// The least likeness of the mean of so many seconds of prints to their own speaker. The mean of
/// few is partly noise, and so less like anybody; at `noisy` seconds it is half noise.
double likeness_to_own(double seconds, double noisy) {
  return kSameSpeaker * std::sqrt(seconds / (seconds + noisy));
}

/// `strictness` is added to every threshold.
std::vector<VoiceGroup> speakers_at(std::span<const VoiceGroup> groups,
                                    std::span<const VoiceMerge> merges, float strictness) {
  const auto too_loose = std::ranges::find_if(merges, [&](const VoiceMerge& merge) {
    return merge.likeness < kTightLikeness + strictness;
  });
  std::vector<VoiceGroup> speakers = merged(groups, {merges.begin(), too_loose});
  double total = 0;
  for (const VoiceGroup& speaker : speakers) total += speaker.seconds;
  // A long recording has more coughs and laughs.
  const double noisy = std::clamp(total / 100, 4.0, 30.0);
  const auto merit = [&](const VoicePrint& smaller, const VoicePrint& larger) {
    return likeness(smaller, larger) - strictness - likeness_to_own(smaller.seconds, noisy);
  };
  while (join_larger(speakers, merit)) continue;
  return speakers;
}

/// By Ward's rule, so that a stray group goes before two people do.
void reduce_to(size_t most, std::vector<VoiceGroup>& groups) {
  std::vector<VoicePrint> means = means_of(groups);
  while (groups.size() > most) {
    std::tuple<float, size_t, size_t> cheapest{INFINITY, 0, 0};
    for (size_t i = 0; i < groups.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const float weight = 1 / (1 / groups[i].count + 1 / groups[j].count);
        cheapest = std::min(cheapest, {weight * (1 - likeness(means[i], means[j])), i, j});
      }
    }
    const auto [cost, later, earlier] = cheapest;
    groups[earlier].absorb(groups[later]);
    means[earlier] = groups[earlier].mean();
    groups.erase(groups.begin() + static_cast<ptrdiff_t>(later));
    means.erase(means.begin() + static_cast<ptrdiff_t>(later));
  }
}

/// Adds those who only ever say a few words, and sound like none of the speakers.
void add_brief_speakers(std::span<const VoicePrint* const> prints,
                        std::vector<VoiceGroup>& speakers) {
  constexpr float kStranger = 0.35F;
  constexpr double kNoisySeconds = 5;
  constexpr double kSyllablesSeconds = 0.37;
  const std::vector<VoicePrint> known = means_of(speakers);
  const auto is_unlike_all = [&](const VoicePrint& print, double most) {
    return std::ranges::all_of(
        known, [&](const VoicePrint& each) { return likeness(print, each) < most; });
  };
  std::vector<VoiceGroup> groups;
  for (const VoicePrint* print : prints) {
    const bool is_brief = print->seconds >= kBriefSeconds && print->seconds < kTellingSeconds;
    if (is_brief && is_unlike_all(*print, kStranger))
      groups.push_back({print->direction, 1, print->seconds, print->origin});
  }
  // So little says nothing of who spoke, and two syllables more say all that their length allows.
  // The more odd prints a recording has, the odder its oddest is by chance.
  const double untelling =
      std::min(0.8, 0.43 + 0.1 * std::log1p(static_cast<double>(groups.size())));
  groups = few_enough(std::move(groups));
  for (VoiceGroup& group : speakers_at(groups, merges_of(groups), 0)) {
    // A word is as odd however often it is said.
    const double weight =
        std::min(1.0, (group.seconds / group.count - untelling) / kSyllablesSeconds);
    if (weight > 0 &&
        is_unlike_all(group.mean(), weight * likeness_to_own(group.seconds, kNoisySeconds))) {
      speakers.push_back(std::move(group));
    }
  }
}

}  // namespace

VoiceDirection normalised(std::vector<float> vector) {
  const float length = std::sqrt(likeness(vector, vector));
  // Damaged weights may give anything, which must not upset the order of comparisons.
  for (float& value : vector) value = std::isnormal(length) ? value / length : 0;
  return vector;
}

float likeness(std::span<const float> one, std::span<const float> other) {
  return std::transform_reduce(one.begin(), one.end(), other.begin(), 0.0F);
}

float likeness(const VoicePrint& one, const VoicePrint& other) {
  return likeness(one.direction, other.direction) - penalty_between(one.origin, other.origin);
}

std::vector<VoicePrint> find_speakers(std::span<const VoicePrint* const> prints, size_t fewest,
                                      size_t most) {
  if (prints.empty()) return {};
  std::vector<double> lengths;
  for (const VoicePrint* print : prints) lengths.push_back(print->seconds);
  std::ranges::sort(lengths, std::greater());
  const double needed = lengths[std::clamp<size_t>(fewest, 1, lengths.size()) - 1];
  std::vector<VoiceGroup> groups;
  std::vector<VoiceMerge> merges;
  std::vector<VoiceGroup> speakers;
  // Somebody who is missing is likelier to have said little than to sound like another.
  for (const double shortest : {kTellingSeconds, kBriefSeconds}) {
    groups.clear();
    for (const VoicePrint* print : prints) {
      if (print->seconds >= std::min(shortest, needed))
        groups.push_back({print->direction, 1, print->seconds, print->origin});
    }
    groups = few_enough(std::move(groups));
    merges = merges_of(groups);
    speakers = speakers_at(groups, merges, 0);
    if (shortest == kTellingSeconds && needed >= kTellingSeconds)
      add_brief_speakers(prints, speakers);
    if (speakers.size() >= fewest) break;
  }
  for (int step = 1; speakers.size() < std::min(fewest, groups.size()); ++step) {
    speakers = speakers_at(groups, merges, 0.02F * static_cast<float>(step));
    reduce_to(fewest, speakers);
  }
  reduce_to(most, speakers);
  return means_of(speakers);
}

}  // namespace melisma
