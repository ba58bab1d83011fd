#include "pipeline/language_tracker.h"

#include <algorithm>
#include <numeric>

namespace melisma {
namespace {

/// A change of language needs these log-odds, about 30 to 1. Speech in another language usually
/// gets 5 to 10, and an accent under 2.
constexpr float kChange = 3.5F;
/// Shorter speech counts for less, in proportion: one second cannot change the language.
constexpr int64_t kFullWeightFrames = 3 * kFramesPerSecond;
constexpr int64_t kShortReplyFrames = 2 * kFramesPerSecond;
/// The model is never surer than this against a language, whatever it says.
constexpr float kLeastScore = -9;
/// A stretch is heard less well than its window, whose language therefore starts ahead.
constexpr float kWindowsLead = 1;

constexpr int kEnglish = 0;

float weight_of(int64_t frames) {
  return std::min(1.0F, static_cast<float>(frames) / kFullWeightFrames);
}

std::vector<float> weighed(const LanguageScores& scores, float weight) {
  std::vector<float> result = scores;
  for (float& score : result) {
    if (std::isfinite(score)) score = weight * std::max(score, kLeastScore);
  }
  return result;
}

int index_of_best(std::span<const float> scores) {
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

}  // namespace

LanguageTracker::LanguageTracker(int language)
    : spoken_{{language, {kChange, 30 * kFramesPerSecond}}}, current_(language) {}

LanguageDecision LanguageTracker::decide(const Listening& listening, int64_t speech_frames) {
  const std::vector<float> heard = weighed(listening.languages, weight_of(speech_frames));
  std::vector<float> believed = heard;
  for (const auto& [language, standing] : spoken_)
    believed[language] += std::min(standing.evidence, language == current_ ? kChange : kChange / 2);
  const auto choice_of = [&](int language) {
    return LanguageChoice{language, std::exp(listening.languages[language])};
  };
  const int chosen = index_of_best(believed);
  LanguageDecision decision{choice_of(chosen)};

  if (!spoken_.empty()) {
    const int usual = std::ranges::max_element(spoken_, {}, [](const auto& entry) {
                        return entry.second.frames;
                      })->first;
    if (usual != chosen && heard[chosen] - heard[usual] < 1.5F * kChange)
      decision.rival = choice_of(usual);
  }
  std::vector<float> others = heard;
  others[chosen] = -INFINITY;
  const float lead = std::max(0.0F, heard[chosen] - std::ranges::max(others));
  if (spoken_.empty()) others[kEnglish] += kChange;  // With an accent, it is what is most mistaken.
  const int other = index_of_best(others);
  const bool is_close = heard[other] > heard[chosen] - (decision.rival ? 0 : kChange);
  if (other != chosen && is_close && speech_frames >= kShortReplyFrames) {
    decision.rival = choice_of(other);
    decision.rival_is_a_fallback = true;
  }
  const auto known = spoken_.find(chosen);
  decision.is_settled = lead + (known == spoken_.end() ? 0 : known->second.evidence) >= kChange;
  if (listening.no_speech_prob < 0.5 || decision.is_settled) {  // Music has no say.
    spoken_[chosen].evidence += lead;
    spoken_[chosen].frames += speech_frames;
    current_ = chosen;
  }
  return decision;
}

bool could_be(int language, const Listening& listening, int64_t speech_frames) {
  const std::vector<float> heard = weighed(listening.languages, weight_of(speech_frames));
  return heard[language] > std::ranges::max(heard) - kChange;
}

// The likeliest sequence of languages, where each change costs kChange, or less in a long pause.
std::vector<int64_t> language_changes(const Listening& listening,
                                      std::span<const FrameRange> stretches) {
  if (stretches.size() < 2) return {};
  const size_t count = listening.languages.size();
  const int of_window = index_of_best(listening.languages);
  std::vector<float> totals(count);
  std::vector<std::vector<int64_t>> changes(count);  // Of the best sequence that ends in each.
  for (size_t i = 0; i < stretches.size(); ++i) {
    const float weight = weight_of(stretches[i].size());
    std::vector<float> scores = weighed(listening.stretches[i], weight);
    scores[of_window] += weight * kWindowsLead;
    if (i > 0) {
      const FrameRange pause{stretches[i - 1].end, stretches[i].begin};
      const int best = index_of_best(totals);
      const float changed = totals[best] - kChange + std::min<float>(1, seconds_of(pause.size()));
      for (size_t language = 0; language < count; ++language) {
        if (changed <= totals[language]) continue;
        totals[language] = changed;
        changes[language] = changes[best];
        changes[language].push_back(std::midpoint(pause.begin, pause.end));
      }
    }
    for (size_t language = 0; language < count; ++language) totals[language] += scores[language];
  }
  return changes[index_of_best(totals)];
}

}  // namespace melisma
