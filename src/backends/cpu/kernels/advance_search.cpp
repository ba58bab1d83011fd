#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/kernels.h"

MELISMA_KERNELS_BEGIN
namespace {

using ops::kMaxBeams;
using ops::SearchRow;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// Each row's candidates, best first.
struct Candidates {
  const int32_t* ids;
  const float* logprobs;
  int64_t per_row;
};

/// Makes `row` the hypothesis that `parent` and one more token make.
void extend(const SearchRow& parent, int32_t token, float logprob, int32_t first_timestamp,
            SearchRow& row) {
  row.previous_token = parent.sampled > 0 ? parent.token : -1;
  row.last_timestamp = token >= first_timestamp ? token : parent.last_timestamp;
  row.token = token;
  row.position = parent.position + 1;
  ++row.cell;
  row.sampled = parent.sampled + 1;
  row.score = parent.score + logprob;
  row.logprob = logprob;
  row.parent = parent.beam;
}

void advance_alone(const Candidates& candidates, const ops::RuleTokens& tokens, SearchRow& row) {
  if (row.ended != 0) return;
  if (candidates.ids[0] == tokens.end && !std::isnan(candidates.logprobs[0])) {
    row.ended = 1;
    row.end_score = row.score + candidates.logprobs[0];
  } else {
    extend(SearchRow(row), candidates.ids[0], candidates.logprobs[0], tokens.first_timestamp, row);
  }
}

void follow_parents(std::span<const SearchRow> beams, const Tensor& ancestry) {
  const int64_t positions = ancestry.extent(1);
  auto* table = data<int32_t>(ancestry);
  std::array<int32_t, kMaxBeams> before{};
  for (int64_t position = 0; position < std::min<int64_t>(beams[0].position, positions);
       ++position) {
    for (const SearchRow& row : beams)
      before[row.beam] = table[row.sequence * positions + position];
    for (const SearchRow& row : beams)
      table[row.sequence * positions + position] = before[row.parent];
  }
}

bool are_sound(std::span<const SearchRow> beams, const Candidates& candidates, int64_t sequences) {
  const int64_t width = std::ssize(beams);
  if (width != beams[0].beams || width > kMaxBeams || candidates.per_row <= width) return false;
  for (int64_t beam = 0; beam < width; ++beam) {
    const SearchRow& row = beams[beam];
    if (row.beam != beam || row.sequence < 0 || row.sequence >= sequences ||
        std::isnan(candidates.logprobs[beam * candidates.per_row])) {
      return false;
    }
  }
  return true;
}

void advance_beams(const Candidates& candidates, const calls::AdvanceSearch& call,
                   std::span<SearchRow> beams) {
  if (!are_sound(beams, candidates, call.ancestry.extent(0))) {
    for (SearchRow& row : beams) row.logprob = kNan;
    return;
  }
  const int64_t width = std::ssize(beams);
  std::array<SearchRow, kMaxBeams> parents;
  std::ranges::copy(beams, parents.begin());
  for (SearchRow& row : beams) row.ended = 0;

  std::array<int64_t, kMaxBeams> used{};  // Merges the beams' sorted lists.
  const auto next_of = [&](int64_t beam) { return beam * candidates.per_row + used[beam]; };
  const auto total_of = [&](int64_t beam) {
    return parents[beam].score + candidates.logprobs[next_of(beam)];
  };
  for (int64_t chosen = 0; chosen < width;) {
    int64_t best = -1;
    for (int64_t beam = 0; beam < width; ++beam) {
      if (used[beam] <= width && (best < 0 || total_of(beam) > total_of(best))) best = beam;
    }
    const int32_t token = candidates.ids[next_of(best)];
    if (token == call.tokens.end && beams[best].ended == 0) {
      beams[best].ended = 1;
      beams[best].end_score = total_of(best);
    } else {
      extend(parents[best], token, candidates.logprobs[next_of(best)], call.tokens.first_timestamp,
             beams[chosen++]);
    }
    ++used[best];
  }
  follow_parents(beams, call.ancestry);
}

}  // namespace

void run(Context& /*context*/, const calls::AdvanceSearch& call) {
  const std::span rows(data<SearchRow>(call.rows), call.rows.extent(0));
  const int64_t per_row = call.ids.extent(1);
  for (int64_t first = 0; first < std::ssize(rows);) {
    const int64_t width = std::clamp<int64_t>(rows[first].beams, 1, std::ssize(rows) - first);
    const Candidates candidates{data<int32_t>(call.ids) + first * per_row,
                                data<float>(call.logprobs) + first * per_row, per_row};
    if (rows[first].beams == 1) {
      advance_alone(candidates, call.tokens, rows[first]);
    } else {
      advance_beams(candidates, call, rows.subspan(first, width));
    }
    first += width;
  }
}

MELISMA_KERNELS_END
