#include "text/cue_breaks.h"

#include <algorithm>
#include <cmath>

#include "text/letters.h"
#include "text/phrasing.h"
#include "text/writers.h"

namespace melisma {
namespace {

// Costs, on the scale of cost_of_break.
constexpr double kCueCost = 1.5;
constexpr double kLineBreakShare = 0.55;
constexpr double kSentenceInCueCost = 2;  // Half of it is forgiven at the end of a line.
constexpr double kClauseInCueCost = 0.4;
constexpr double kClauseBreak = 1;  // No dearer break is at punctuation.
constexpr double kScrapCost =
    4;  // Of a part of a clause, times the share of a line that it leaves empty.
constexpr double kDanglingCost = 3;
constexpr double kImbalanceCost = 8;
constexpr double kTooShortCost = 60;
constexpr double kCostPerSecondTooFast = 1;
constexpr double kCostPerSecondOfPause = 5;
constexpr int64_t kBreathInCue = 350;

class CueBreaker {
 public:
  CueBreaker(const Passage& passage, const CueRules& rules) : passage_(passage), rules_(rules) {
    const std::vector<Word>& words = passage.words;
    int64_t offset = 0;
    for (size_t i = 0; i < words.size(); ++i) {
      const int64_t width = display_width(words[i].text);
      offset += width;
      items_.push_back(
          {to_milliseconds(words[i].start), to_milliseconds(words[i].end),
           offset - display_width(strip_start(words[i].text)), offset,
           i + 1 < words.size() ? cost_of_break(words[i], words[i + 1], passage.language) : 0});
    }
  }

  std::vector<Subtitle> cues() const {
    // For the words from each on: the least cost, and where their first cue ends.
    std::vector<std::pair<double, size_t>> best(items_.size() + 1, {0, 0});
    for (size_t first = items_.size(); first-- > 0;) {
      best[first] = {INFINITY, first + 1};
      const std::vector<Lines> ways = ways_from(first);
      double inside = 0;
      for (size_t end = first + 1; end < first + ways.size(); ++end) {
        if (end > first + 1) inside += cost_of_joining(end - 1);
        const double cost = inside + cost_of_cue(first, end, ways[end - first]) + best[end].first;
        best[first] = std::min(best[first], {cost, end});
      }
    }
    std::vector<Subtitle> cues;
    for (size_t first = 0; first < items_.size(); first = best[first].second)
      cues.push_back(cue_of(first, best[first].second));
    return cues;
  }

 private:
  struct Item {
    int64_t start;
    int64_t end;
    int64_t left;  ///< In columns from the start of the passage, past its space.
    int64_t right;
    double break_cost;  ///< After it.
  };

  /// The best way to put some words on as few lines as they need.
  struct Lines {
    int count = 0;
    double cost = 0;
    size_t last_begin = 0;  ///< The first word of the last line.
  };

  int64_t width(size_t cue_first, size_t begin, size_t end) const {
    return items_[end - 1].right - items_[begin].left +
           (begin == cue_first ? passage_.label_width : 0);
  }

  /// The sum of these is least where lines are alike. The upper is rather the shorter.
  double raggedness(double columns) const {
    return kImbalanceCost * std::pow(columns / static_cast<double>(rules_.width), 2);
  }

  /// By the number of words, for as many as a cue can hold. It can always hold one.
  std::vector<Lines> ways_from(size_t first) const {
    std::vector<Lines> ways(1);
    for (size_t end = first + 1; end <= std::min(items_.size(), first + rules_.words); ++end) {
      Lines best{INT32_MAX};
      for (size_t begin = end; begin-- > first;) {
        const int64_t columns = width(first, begin, end);
        if (columns > rules_.width && begin + 1 < end) break;
        const Lines& above = ways[begin - first];
        Lines way{above.count + 1, above.cost + raggedness(static_cast<double>(columns)), begin};
        if (begin > first) {
          const double cost = items_[begin - 1].break_cost;
          way.cost += (cost == 0 ? -kSentenceInCueCost / 2 : kLineBreakShare * cost) +
                      (width(first, above.last_begin, begin) > columns ? 0.1 : 0);
        }
        if (std::tie(way.count, way.cost) < std::tie(best.count, best.cost)) best = way;
      }
      const bool is_too_long = items_[end - 1].end - items_[first].start > rules_.longest;
      if (end > first + 1 && (best.count > rules_.lines || is_too_long)) break;
      ways.push_back(best);
    }
    return ways;
  }

  /// Of having a word in the same cue as the one before it.
  double cost_of_joining(size_t word) const {
    const Item& before = items_[word - 1];
    const int64_t pause = std::max<int64_t>(0, items_[word].start - before.end - kBreathInCue);
    return (before.break_cost == 0              ? kSentenceInCueCost
            : before.break_cost <= kClauseBreak ? kClauseInCueCost
                                                : 0) +
           kCostPerSecondOfPause * static_cast<double>(pause) / 1000;
  }

  /// Of ending with the start of a sentence, or the first few words of a clause.
  double cost_of_dangling(size_t first, size_t end) const {
    constexpr size_t kFewWords = 3;
    const double own = items_[end - 1].break_cost;
    for (size_t i = end - 1; own > 0 && i-- > first;) {
      const double cost = items_[i].break_cost;
      if (cost == 0 || (cost <= kClauseBreak && own > kClauseBreak && end - 1 - i <= kFewWords))
        return kDanglingCost;
    }
    return 0;
  }

  double cost_of_cue(size_t first, size_t end, const Lines& lines) const {
    const int64_t next = end < items_.size() ? items_[end].start : passage_.free_until;
    const int64_t time = std::min(next - CueRules::kGap - items_[first].start, rules_.longest);
    const int64_t columns = width(first, first, end);
    const auto seconds_short = [&](int64_t needed) {
      return static_cast<double>(std::max<int64_t>(0, needed - time)) / 1000;
    };
    const double balanced = lines.count * raggedness(static_cast<double>(columns) / lines.count);
    const double too_short =
        time < rules_.shortest ? kTooShortCost * (0.1 + seconds_short(rules_.shortest)) : 0;
    const bool is_part = items_[end - 1].break_cost > kClauseBreak ||
                         (first > 0 && items_[first - 1].break_cost > kClauseBreak);
    const double scrap = is_part
                             ? kScrapCost * std::max(0.0, 1 - static_cast<double>(columns) /
                                                                  static_cast<double>(rules_.width))
                             : 0;
    return kCueCost + scrap + cost_of_dangling(first, end) + lines.cost - balanced +
           items_[end - 1].break_cost + too_short +
           kCostPerSecondTooFast * seconds_short(rules_.reading_time(columns));
  }

  Subtitle cue_of(size_t first, size_t end) const {
    Subtitle cue{items_[first].start, items_[end - 1].end, {}, passage_.speaker};
    for (size_t i = first; i < end; ++i)
      cue.words.push_back({items_[i].start, items_[i].end, passage_.words[i].text});
    const std::vector<Lines> ways = ways_from(first);
    for (size_t count = end - first; count > 0;) {
      count = ways[count].last_begin - first;
      cue.words[count].text = std::string(strip_start(cue.words[count].text));
      cue.words[count].after_line_break = count > 0;
    }
    return cue;
  }

  const Passage& passage_;
  const CueRules& rules_;
  std::vector<Item> items_;
};

}  // namespace

std::vector<Subtitle> break_into_cues(const Passage& passage, const CueRules& rules) {
  return CueBreaker(passage, rules).cues();
}

}  // namespace melisma
