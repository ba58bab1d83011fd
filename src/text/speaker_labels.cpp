#include "text/speaker_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

/// A word that lies wholly in a speaker's turns is worth 1 to them.
double cost_of_change(const Word& before, const Word& after) {
  constexpr double kInsidePhrase = 1.4;
  constexpr double kAtBreak = 0.2;
  constexpr double kClearPause = 0.4;
  const double pause = std::max(0.0, after.start - before.end);
  const double least = kAtBreak / (1 + pause);
  if (melisma::ends_sentence(before.text) && !is_abbreviation(before.text)) return least;
  const bool has_mark = trailing_punctuation(before.text) < before.text.size();
  return least + kInsidePhrase * std::max(0.0, 1 - pause / kClearPause) * (has_mark ? 0.5 : 1);
}

/// The share of a word that some turns cover, or else a little less the further off they are.
double claim_on(const Word& word, std::span<const NumberedTurn> turns) {
  auto turn = std::ranges::upper_bound(turns, word.start, {}, &NumberedTurn::end);
  double distance = turn == turns.begin() ? INFINITY : word.start - turn[-1].end;
  double covered = 0;
  for (; turn != turns.end() && turn->start < word.end; ++turn)
    covered += std::min(word.end, turn->end) - std::max(word.start, turn->start);
  if (covered > 0) return covered / (word.end - word.start);
  if (turn != turns.end()) distance = std::min(distance, turn->start - word.end);
  return -0.5 * (1 - 1 / (1 + std::max(0.0, distance)));
}

/// The words from `first` on, with their text and tokens, leave a segment for a new one.
Segment split_off(Segment& segment, size_t first, const Vocabulary& vocabulary) {
  Segment rest = segment;
  rest.words.erase(rest.words.begin(), rest.words.begin() + static_cast<ptrdiff_t>(first));
  segment.words.resize(first);
  for (Segment* part : {&segment, &rest}) {
    part->text.clear();
    for (const Word& word : part->words) part->text += word.text;
  }
  segment.end = segment.words.back().end;
  rest.start = rest.words.front().start;

  ptrdiff_t count = 0;
  for (size_t bytes = 0; count < std::ssize(segment.tokens) && bytes < segment.text.size();) {
    const int32_t token = segment.tokens[count++];
    if (token < vocabulary.text_tokens()) bytes += vocabulary.bytes_of(token).size();
  }
  const auto divide = [&](auto& kept, auto& moved) {
    moved.erase(moved.begin(), moved.begin() + std::min(count, std::ssize(moved)));
    kept.resize(kept.size() - moved.size());
  };
  divide(segment.tokens, rest.tokens);
  divide(segment.token_logprobs, rest.token_logprobs);
  return rest;
}

/// For each segment, the speaker of each word. One without words counts as a word.
std::vector<std::vector<int>> speakers_by_segment(std::span<const Segment> segments,
                                                  std::span<const NumberedTurn> turns) {
  std::map<AudioOrigin, std::vector<size_t>> origins;
  for (size_t i = 0; i < segments.size(); ++i)
    origins[{segments[i].track, segments[i].channel}].push_back(i);
  std::vector<std::vector<int>> result(segments.size());
  for (const auto& [origin, indices] : origins) {
    std::vector<NumberedTurn> own;
    for (const NumberedTurn& turn : turns) {
      if (turn.origin == origin) own.push_back(turn);
    }
    std::map<size_t, Word> wholes;
    std::vector<const Word*> words;
    for (const size_t i : indices) {
      const Segment& segment = segments[i];
      if (segment.words.empty())
        words.push_back(&(wholes[i] = {segment.text, segment.start, segment.end}));
      for (const Word& word : segment.words) words.push_back(&word);
    }
    if (own.empty()) own.assign(turns.begin(), turns.end());
    const std::vector<int> speakers = speakers_of(words, own);
    for (auto next = speakers.begin(); const size_t i : indices) {
      const auto first =
          std::exchange(next, next + std::max<ptrdiff_t>(1, std::ssize(segments[i].words)));
      result[i].assign(first, next);
    }
  }
  return result;
}

}  // namespace

std::vector<int> speakers_of(std::span<const Word* const> words,
                             std::span<const NumberedTurn> turns) {
  std::map<int, std::vector<NumberedTurn>> by_speaker;
  for (const NumberedTurn& turn : turns) by_speaker[turn.speaker].push_back(turn);
  const size_t count = by_speaker.size();

  // Viterbi's search. The best way to a speaker either stays, or comes from the leader.
  std::vector<double> totals(count);
  std::vector<size_t> leaders(words.size());
  std::vector<bool> stays(words.size() * count);
  const std::vector<bool> continues = continuations(words);
  const auto leader = [&] { return std::ranges::max_element(totals) - totals.begin(); };
  for (size_t i = 0; i < words.size(); ++i) {
    leaders[i] = leader();
    double changed = totals[leaders[i]] - (i > 0 ? cost_of_change(*words[i - 1], *words[i]) : 0);
    if (continues[i] && !melisma::ends_sentence(words[i - 1]->text)) changed = -INFINITY;
    for (size_t s = 0; const auto& [speaker, own] : by_speaker) {
      stays[i * count + s] = totals[s] >= changed;
      totals[s] = std::max(totals[s], changed) + claim_on(*words[i], own);
      ++s;
    }
  }
  std::vector<int> numbers;
  numbers.reserve(count);
  for (const auto& [speaker, own] : by_speaker) numbers.push_back(speaker);
  std::vector<int> speakers(words.size());
  for (size_t i = words.size(), s = leader(); i-- > 0;) {
    speakers[i] = numbers[s];
    if (!stays[i * count + s]) s = leaders[i];
  }
  return speakers;
}

std::set<int> speakers_with_words(std::span<const Segment> segments,
                                  std::vector<NumberedTurn> turns) {
  std::set<int> found;
  if (turns.empty()) return found;
  std::ranges::stable_sort(turns, {}, &NumberedTurn::start);
  for (const std::vector<int>& speakers : speakers_by_segment(segments, turns))
    found.insert(speakers.begin(), speakers.end());
  return found;
}

void label_speakers(std::vector<NumberedTurn> turns, std::vector<std::string> names,
                    const Vocabulary& vocabulary, Transcript& transcript) {
  std::vector<Segment>& segments = transcript.segments;
  if (turns.empty()) {  // The recogniser may hear a voice where the segmentation does not.
    for (const Segment& segment : segments)
      turns.push_back({segment.start, segment.end, 0, {segment.track, segment.channel}});
    names = {""};
  }
  std::ranges::stable_sort(turns, {}, &NumberedTurn::start);
  const std::vector<std::vector<int>> speakers = speakers_by_segment(segments, turns);

  std::vector<std::pair<Segment, int>> parts;
  for (size_t i = 0; i < segments.size(); ++i) {
    parts.emplace_back(std::move(segments[i]), speakers[i][0]);
    for (size_t word = 1, first = 0; word < speakers[i].size(); ++word) {
      if (speakers[i][word] == speakers[i][word - 1]) continue;
      Segment rest = split_off(parts.back().first, word - std::exchange(first, word), vocabulary);
      parts.emplace_back(std::move(rest), speakers[i][word]);
    }
  }
  std::ranges::stable_sort(parts, {}, [](const auto& part) { return part.first.start; });

  int number = 0;
  const auto name_of = [&](int speaker) {
    while (names[speaker].empty()) {
      std::string name = fmt::format("Speaker {}", ++number);
      if (std::ranges::count(names, name) == 0) names[speaker] = std::move(name);
    }
    return names[speaker];
  };
  segments.clear();
  std::vector<bool> has_words(names.size());
  for (auto& [segment, speaker] : parts) {
    segment.speaker = name_of(speaker);
    has_words[speaker] = true;
    for (Word& word : segment.words) word.speaker = segment.speaker;
    segments.push_back(std::move(segment));
  }
  for (const NumberedTurn& turn : turns) {
    if (has_words[turn.speaker])
      transcript.turns.push_back({turn.start, turn.end, names[turn.speaker]});
  }
}

}  // namespace melisma
