#include "text/anchors.h"

#include <algorithm>
#include <map>

namespace melisma {
namespace {

constexpr size_t kAnchorUnits = 3;
constexpr ptrdiff_t kMostPlaces = 32;
// A chain scores 1 for each hit. It pays for a jump, or for each unit that it drifts by between two
// hits that are near each other.
constexpr float kJumpCost = 1.5F;
constexpr float kDriftCost = 0.2F;
constexpr size_t kNearUnits = 24;
constexpr size_t kNoHit = SIZE_MAX;

/// Three units that are alike in both.
struct AnchorHit : UnitPair {
  float score = 1;  ///< Of the best chain that ends here.
  size_t previous = kNoHit;
};

size_t hash_at(std::span<const Unit> units, size_t first) {
  size_t hash = 0;
  for (const Unit& unit : units.subspan(first, kAnchorUnits))
    hash = hash * 1'000'003 + std::hash<std::u32string>()(unit.key);
  return hash;
}

float drift_between(const UnitPair& before, const UnitPair& after) {
  const size_t written = after.written - before.written;
  const size_t heard = after.heard - before.heard;
  return static_cast<float>(std::max(written, heard) - std::min(written, heard));
}

class HitChains {
 public:
  /// Begins the hits of the next heard unit, which rise in the text.
  void next_row() {
    for (size_t i = rows_.empty() ? 0 : rows_.back(); i < hits_.size(); ++i) offer(i);
    rows_.push_back(hits_.size());
  }

  void add(size_t written) {
    AnchorHit hit{{written, rows_.size() - 1}};
    const auto follow = [&](size_t before, float cost) {
      const float score = hits_[before].score + 1 - cost;
      if (score <= hit.score) return;
      hit.score = score;
      hit.previous = before;
    };
    for (size_t row = hit.heard; row-- > 0 && row + kNearUnits >= hit.heard;) {
      for (size_t i = rows_[row]; i < rows_[row + 1] && hits_[i].written < written; ++i)
        follow(i, kDriftCost * drift_between(hits_[i], hit));
      if (hit.previous != kNoHit && drift_between(hits_[hit.previous], hit) == 0) break;
    }
    if (const auto later = best_.lower_bound(written); later != best_.begin())
      follow(std::prev(later)->second, kJumpCost);
    hits_.push_back(hit);
  }

  std::vector<UnitPair> best() const {
    std::vector<UnitPair> chain;
    if (hits_.empty()) return chain;
    for (size_t i = std::ranges::max_element(hits_, {}, &AnchorHit::score) - hits_.begin();
         i != kNoHit; i = hits_[i].previous) {
      chain.push_back(hits_[i]);
    }
    std::ranges::reverse(chain);
    return chain;
  }

 private:
  void offer(size_t index) {
    const AnchorHit& hit = hits_[index];
    auto later = best_.upper_bound(hit.written);
    if (later != best_.begin() && hits_[std::prev(later)->second].score >= hit.score) return;
    while (later != best_.end() && hits_[later->second].score <= hit.score)
      later = best_.erase(later);
    best_[hit.written] = index;
  }

  std::vector<AnchorHit> hits_;
  std::vector<size_t> rows_;       // The first hit of each heard unit.
  std::map<size_t, size_t> best_;  // By place in the text, the hits that beat all before them.
};

/// Beside a jump, a word that is common may have been paired with its like on the wrong side.
std::vector<UnitPair> without_edges(std::span<const UnitPair> pairs) {
  std::vector<UnitPair> kept;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const UnitPair& before = pairs[i - std::min(i, kAnchorUnits)];
    const UnitPair& after = pairs[std::min(i + kAnchorUnits, pairs.size() - 1)];
    if (std::max(drift_between(before, pairs[i]), drift_between(pairs[i], after)) < kAnchorUnits)
      kept.push_back(pairs[i]);
  }
  return kept;
}

}  // namespace

AnchorFinder::AnchorFinder(std::span<const Unit> written) : written_(written) {
  for (size_t i = 0; i + kAnchorUnits <= written.size(); ++i)
    index_.emplace_back(hash_at(written, i), i);
  std::ranges::sort(index_);
}

std::span<const AnchorFinder::Entry> AnchorFinder::places_of(size_t hash, size_t expected) const {
  const auto [first, end] = std::ranges::equal_range(index_, hash, {}, &Entry::first);
  const ptrdiff_t count = std::min(kMostPlaces, end - first);
  const ptrdiff_t middle = std::lower_bound(first, end, Entry(hash, expected)) - first;
  return {first + std::clamp<ptrdiff_t>(middle - count / 2, 0, end - first - count),
          static_cast<size_t>(count)};
}

std::vector<UnitPair> AnchorFinder::find(std::span<const Unit> heard) const {
  HitChains chains;
  for (size_t i = 0; i + kAnchorUnits <= heard.size(); ++i) {
    chains.next_row();
    for (const auto& [hash, place] :
         places_of(hash_at(heard, i), i * written_.size() / heard.size())) {
      if (std::ranges::equal(written_.subspan(place, kAnchorUnits), heard.subspan(i, kAnchorUnits),
                             {}, &Unit::key, &Unit::key)) {
        chains.add(place);
      }
    }
  }
  std::vector<UnitPair> pairs;
  for (const UnitPair& hit : chains.best()) {
    for (size_t i = 0; i < kAnchorUnits; ++i) {
      const UnitPair pair{hit.written + i, hit.heard + i};
      if (pairs.empty() || (pair.written > pairs.back().written && pair.heard > pairs.back().heard))
        pairs.push_back(pair);
    }
  }
  return without_edges(pairs);
}

}  // namespace melisma
