#include "models/whisper/search.h"

#include <algorithm>
#include <cmath>

namespace melisma::whisper {
namespace {

using Ending = Hypothesis::Ending;

// A loop is at least this many turns and tokens: more than people say, and a fifth of the limit.
constexpr size_t kLoopTurns = 4;
constexpr size_t kLoopTokens = 48;

void append(const ops::SearchRow& row, SearchPath& hypothesis) {
  hypothesis.tokens.push_back(row.token);
  hypothesis.logprobs.push_back(row.logprob);
  hypothesis.cells.push_back(row.cell);
  hypothesis.score = row.score;
  hypothesis.ending = Ending::token_limit;  // Unless it ends in another way.
}

SearchPath ended(SearchPath hypothesis, float score) {
  hypothesis.score = score;
  hypothesis.ending = Ending::end_token;
  return hypothesis;
}

/// Cuts a hypothesis that loops back to one turn, and says whether it did.
bool cut_loop(const DecodeSettings& settings, SearchPath& hypothesis) {
  // The reference lets a loop run to the limit, and sequential mode is the reference.
  if (!settings.batched || !settings.options.compression_ratio_threshold) return false;
  const std::optional<size_t> length = length_without_loop(hypothesis.tokens);
  if (!length) return false;
  for (size_t i = *length; i < hypothesis.tokens.size(); ++i)
    hypothesis.score -= hypothesis.logprobs[i];
  hypothesis.tokens.resize(*length);
  hypothesis.logprobs.resize(*length);
  hypothesis.cells.resize(*length);
  hypothesis.ending = Ending::repetition;
  return true;
}

}  // namespace

std::optional<size_t> length_without_loop(std::span<const int32_t> tokens) {
  for (size_t period = 1; period * kLoopTurns <= tokens.size(); ++period) {
    size_t start = tokens.size() - period;  // Of the periodic ending.
    while (start > 0 && tokens[start - 1] == tokens[start - 1 + period]) --start;
    if (tokens.size() - start >= std::max(kLoopTokens, kLoopTurns * period)) return start + period;
  }
  return {};
}

Search::Search(const DecodeSettings& settings, std::vector<ops::SearchRow> rows, int max_steps)
    : settings_(&settings),
      rows_(std::move(rows)),
      live_(rows_.size()),
      stopped_(rows_.size()),
      wanted_(has_beams() ? std::lrint(rows_[0].beams * settings.options.patience) : rows_.size()),
      steps_left_(max_steps) {}

void Search::follow(std::span<const ops::SearchRow> rows) {
  std::ranges::copy(rows, rows_.begin());
  --steps_left_;
  if (has_beams()) return follow_beams();
  for (size_t index = 0; index < rows_.size(); ++index) follow_alone(index);
}

void Search::follow_alone(size_t index) {
  if (stopped_[index]) return;
  const ops::SearchRow& row = rows_[index];
  SearchPath& hypothesis = live_[index];
  if (row.ended != 0) {
    hypothesis = ended(std::move(hypothesis), row.end_score);
  } else {
    append(row, hypothesis);
    if (!cut_loop(*settings_, hypothesis) && steps_left_ > 0) return;
  }
  stopped_[index] = true;
  finished_.push_back(hypothesis);
}

void Search::follow_beams() {
  const size_t before = finished_.size();
  std::vector<SearchPath> next;
  for (const ops::SearchRow& row : rows_) {
    if (row.ended != 0) finished_.push_back(ended(live_[row.beam], row.end_score));
    next.push_back(live_[row.parent]);
    append(row, next.back());
  }
  live_ = std::move(next);
  std::ranges::stable_sort(std::span(finished_).subspan(before), std::greater(),
                           &Hypothesis::score);
  if (finished_.size() > wanted_) finished_.resize(wanted_);

  if (cut_loop(*settings_, live_[0])) {  // The other beams are variations of the best.
    live_.resize(1);
    steps_left_ = 0;
  }
  if (!is_over()) return;
  for (size_t beam = 0; beam < live_.size() && finished_.size() < rows_.size(); ++beam) {
    finished_.push_back(live_[beam]);
  }
}

bool Search::is_over() const { return steps_left_ == 0 || finished_.size() >= wanted_; }

SearchPath Search::winner() const {
  const std::optional<double> penalty = settings_->options.length_penalty;
  return *std::ranges::max_element(finished_, {}, [&](const SearchPath& hypothesis) {
    const auto length = static_cast<double>(hypothesis.tokens.size());
    const double rank =
        hypothesis.score / (penalty ? std::pow((5 + length) / 6, *penalty) : std::max(length, 1.0));
    return std::pair(hypothesis.ending != Ending::repetition, rank);
  });
}

}  // namespace melisma::whisper
