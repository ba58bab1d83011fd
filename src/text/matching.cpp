#include "text/matching.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace melisma {
namespace {

/// Of a long stretch between anchors, so many units at each end are looked at.
constexpr size_t kMostReach = 100;

// Scores. Units that are apart cost next to nothing, but for the edges of their stretch.
constexpr float kSameScore = 2;
constexpr float kEditScore = -0.8F;
constexpr float kNumberWordScore = -0.15F;  // A number is often several words.
constexpr float kApartScore = -0.02F;
/// By Unit::Seam.
constexpr std::array kWrittenEdgeScores = {-2.5F, -1.5F, -0.75F};
constexpr std::array kHeardEdgeScores = {-0.5F, 0.0F, 0.0F};

/// One text's units between two anchors. The middle of a long stretch counts as one, which is null.
class GapSide {
 public:
  GapSide(std::span<const Unit> all, size_t begin, size_t end, size_t others) : all_(all) {
    const size_t reach = std::min(kMostReach, 2 * others + 8);
    for (size_t i = begin; i <= end;
         i = i == begin + reach ? std::max(i + 1, end - std::min(end, reach)) : i + 1)
      places_.push_back(i);
  }

  size_t size() const { return places_.size() - 1; }
  size_t place(size_t i) const { return places_[i]; }
  const Unit* unit(size_t i) const {
    return places_[i + 1] == places_[i] + 1 ? &all_[places_[i]] : nullptr;
  }
  size_t seam(size_t i) const {
    return static_cast<size_t>(places_[i] < all_.size() ? all_[places_[i]].seam : Unit::Seam::line);
  }
  bool follows_number(size_t i) const { return i > 0 && all_[places_[i] - 1].is_number(); }

 private:
  std::span<const Unit> all_;
  std::vector<size_t> places_;
};

float score_of_pair(const Unit& written, const Unit& heard) {
  if (written.key == heard.key) return kSameScore;
  if (written.is_number() != heard.is_number()) return 0;
  return kEditScore + kSameScore * static_cast<float>(similarity(written, heard));
}

/// Adds a step to the matches. A change ends where a line does, so that it keeps to its own speech.
void extend(std::vector<Match>& matches, const Match& step, std::span<const Unit> written) {
  const bool opens_line = step.kind == Match::Kind::changed &&
                          step.end.written > step.begin.written &&
                          written[step.begin.written].seam == Unit::Seam::line;
  if (matches.empty() || matches.back().kind != step.kind ||
      (opens_line && matches.back().end.written > matches.back().begin.written)) {
    return matches.push_back(step);
  }
  matches.back().end = step.end;
}

/// The best path through a gap, by edit distance with a second state for units that are apart.
class GapSearch {
 public:
  GapSearch(GapSide written, GapSide heard)
      : written_(std::move(written)),
        heard_(std::move(heard)),
        cells_((written_.size() + 1) * (heard_.size() + 1)) {
    cell(0, 0)[kTogether].score = 0;
    for (size_t i = 0; i <= written_.size(); ++i) {
      for (size_t j = 0; j <= heard_.size(); ++j) fill(i, j);
    }
  }

  /// From the last.
  std::vector<Match> steps() {
    std::vector<Match> steps;
    size_t state = kTogether;
    for (size_t i = written_.size(), j = heard_.size(); i > 0 || j > 0;) {
      const Way way = cell(i, j)[state];
      if (way.written + way.heard == 0) {
        state = 1 - state;
        continue;
      }
      const UnitPair end{written_.place(i), heard_.place(j)};
      i -= way.written;
      j -= way.heard;
      const bool is_same = state == kTogether && way.written == way.heard &&
                           written_.unit(i)->key == heard_.unit(j)->key;
      using enum Match::Kind;
      steps.push_back({state == kApart ? apart
                       : is_same       ? same
                                       : changed,
                       {written_.place(i), heard_.place(j)},
                       end});
    }
    return steps;
  }

 private:
  static constexpr size_t kTogether = 0;
  static constexpr size_t kApart = 1;

  /// The best way to a place, and its last step; none is a change of state.
  struct Way {
    float score = -INFINITY;
    uint8_t written = 0;
    uint8_t heard = 0;
  };

  std::array<Way, 2>& cell(size_t i, size_t j) { return cells_[i * (heard_.size() + 1) + j]; }

  void fill(size_t i, size_t j) {
    std::array<Way, 2>& ways = cell(i, j);
    const auto step = [&](size_t state, uint8_t written, uint8_t heard, float score) {
      score += cell(i - written, j - heard)[state].score;
      if (score > ways.at(state).score) ways.at(state) = {score, written, heard};
    };
    const Unit* written = i > 0 ? written_.unit(i - 1) : nullptr;
    const Unit* heard = j > 0 ? heard_.unit(j - 1) : nullptr;
    if (written != nullptr && heard != nullptr)
      step(kTogether, 1, 1, score_of_pair(*written, *heard));
    if (written != nullptr)
      step(kTogether, 1, 0, heard_.follows_number(j) ? kNumberWordScore : kEditScore);
    if (heard != nullptr)
      step(kTogether, 0, 1, written_.follows_number(i) ? kNumberWordScore : kEditScore);
    if (i > 0) step(kApart, 1, 0, kApartScore);
    if (j > 0) step(kApart, 0, 1, kApartScore);
    const float edge =
        kWrittenEdgeScores.at(written_.seam(i)) + kHeardEdgeScores.at(heard_.seam(j));
    for (const size_t state : {kTogether, kApart}) {
      const float score = ways.at(1 - state).score + edge;
      if (score > ways.at(state).score) ways.at(state) = {score};
    }
  }

  GapSide written_;
  GapSide heard_;
  std::vector<std::array<Way, 2>> cells_;
};

}  // namespace

std::vector<Match> match_units(std::span<const Unit> written, std::span<const Unit> heard,
                               std::span<const UnitPair> anchors) {
  std::vector<Match> matches;
  UnitPair done;
  const auto match_up_to = [&](const UnitPair& end) {
    if (end.written == done.written && end.heard == done.heard) return;
    const std::vector<Match> steps =
        GapSearch({written, done.written, end.written, end.heard - done.heard},
                  {heard, done.heard, end.heard, end.written - done.written})
            .steps();
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) extend(matches, *step, written);
  };
  for (const UnitPair& anchor : anchors) {
    match_up_to(anchor);
    done = {anchor.written + 1, anchor.heard + 1};
    extend(matches, {Match::Kind::same, anchor, done}, written);
  }
  match_up_to({written.size(), heard.size()});
  return matches;
}

}  // namespace melisma
