#include "text/retiming.h"

#include <algorithm>
#include <utility>

#include "melisma/text.h"
#include "melisma/writers.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr double kSecondsPerLetter = 0.06;
/// No word holds a longer pause.
constexpr double kLongestPauseInWord = 0.5;

std::string joined_text(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words) text += word.text;
  return text;
}

void spread_units(std::span<Unit> units, double start, double end) {
  const double pace = (end - start) / weight_of(units);
  for (Unit& unit : units) {
    unit.is_timed = true;
    unit.start = start;
    unit.end = start = std::min(end, start + pace * unit.weight());
  }
}

/// Words that stay keep their times, and the others take those of what they replace.
std::vector<Word> reworded(std::span<const Word> old_words, std::string_view text) {
  text = text.substr(0, text.size() - strip_start(text).size() + strip(text).size());
  const double start = old_words.front().start;
  const double end = old_words.back().end;
  std::vector<Word> words = spread_words(text, start, end);
  const std::vector<Unit> heard = units_of(whole_words(old_words));
  std::vector<Unit> written = units_of(words);
  if (heard.empty() || written.empty()) return words;
  const std::vector<Match> matches = match_units(written, heard, AnchorFinder(written).find(heard));
  for (const Match& match : matches) {
    if (!match.written(written).empty() && !match.heard(heard).empty())
      take_times(match.written(written), match.heard(heard));
  }
  if (std::ranges::none_of(written, &Unit::is_timed)) return words;
  for_each_untimed_run(written, 0, written.size(), [&](size_t first, size_t last) {
    const double next = last < written.size() ? written[last].start : end;
    squeeze_in(written, first, last, first == 0, first == 0 ? start : next);
  });
  time_words(words, written, start);
  return words;
}

void stretch_words(std::vector<Word>& words, double start, double end) {
  const double origin = words.front().start;
  const double length = words.back().end - origin;
  if (length <= 0) {
    words = spread_words(joined_text(words), start, end);
    return;
  }
  for (Word& word : words) {
    for (double* time : {&word.start, &word.end})
      *time = in_whole_milliseconds(start + (*time - origin) / length * (end - start));
  }
}

}  // namespace

std::vector<Word> spread_words(std::string_view text, double start, double end) {
  const Word whole{std::string(text), start, end, 1};
  return whole_words({&whole, 1});
}

std::vector<Word> whole_words(std::span<const Word> words) {
  const std::string text = joined_text(words);
  std::vector<Word> wholes;
  auto word = words.begin();
  size_t word_begin = 0;
  // The time of an offset, in the first word that ends after `byte`.
  const auto time_at = [&](size_t offset, size_t byte) {
    while (word_begin + word->text.size() <= byte) word_begin += word++->text.size();
    const size_t size = strip_start(word->text).size();
    const size_t rest = word_begin + word->text.size() - offset;
    if (rest == 0 || rest >= size) return rest == 0 ? word->end : word->start;
    return in_whole_milliseconds(word->end - (word->end - word->start) * static_cast<double>(rest) /
                                                 static_cast<double>(size));
  };
  for (size_t end = 0; const std::string_view part : split_at_breaks(text)) {
    end += part.size();
    const size_t begin = end - strip_start(part).size();
    if (begin == end) continue;
    const double start = time_at(begin, begin);
    const auto first = word;
    Word whole{std::string(part), start, time_at(end, end - 1), 0, first->speaker};
    for (auto each = first; each <= word; ++each)
      whole.probability += each->probability / static_cast<double>(word - first + 1);
    wholes.push_back(std::move(whole));
  }
  return wholes;
}

std::vector<Word> timed_words_of(const Segment& segment) {
  if (!segment.words.empty()) return segment.words;
  std::vector<Word> words;
  words.reserve(segment.word_times.size());
  for (const auto& [text, start, end] : segment.word_times) words.push_back({text, start, end, 1});
  if (!words.empty() && joined_text(words) != segment.text) words = reworded(words, segment.text);
  if (words.empty()) return spread_words(segment.text, segment.start, segment.end);
  if (words.front().start != segment.start || words.back().end != segment.end)
    stretch_words(words, segment.start, segment.end);
  return words;
}

void follow_edits(Segment& segment, std::string_view text, double start, double end) {
  std::vector<Word>& words = segment.words;
  if (words.empty()) return;
  if (segment.text != text && segment.text != joined_text(words)) {
    // A cue may go on from the segment before.
    const bool lost_space = words[0].text.starts_with(' ') && !segment.text.starts_with(' ');
    words = reworded(words, lost_space ? ' ' + segment.text : segment.text);
    for (Word& word : words) word.speaker = segment.speaker;
  }
  if (words.empty() || (segment.start == start && segment.end == end)) return;
  // An end that was not edited stays with its word, unless the other end has passed it.
  stretch_words(words,
                segment.start != start ? segment.start : std::min(words.front().start, segment.end),
                segment.end != end ? segment.end : std::max(words.back().end, segment.start));
}

void take_times(std::span<Unit> written, std::span<const Unit> heard) {
  const double scale = weight_of(heard) / weight_of(written);
  const Unit* source = heard.data();
  double used = 0;  // Of the source's weight.
  for (Unit& unit : written) {
    const bool is_last = &unit == &written.back();
    double wanted = written.size() == heard.size() ? source->weight() : scale * unit.weight();
    double likeness = 0;
    for (unit.is_timed = false; !unit.is_timed || is_last || wanted > 1e-6;) {
      const double pace = (source->end - source->start) / source->weight();
      const double taken =
          is_last ? source->weight() - used : std::min(wanted, source->weight() - used);
      const double start = source->start + pace * used;
      const double end = start + pace * taken;
      const bool is_across_pause = unit.is_timed && start - unit.end > kLongestPauseInWord;
      if (!unit.is_timed || (is_across_pause && end - start > unit.end - unit.start))
        unit.start = unit.end = start;
      if (start - unit.end <= kLongestPauseInWord) unit.end = std::max(unit.end, end);
      unit.is_timed = true;
      const bool is_spelled_out = unit.is_number() != source->is_number();
      likeness = std::max(likeness,
                          source->probability * (is_spelled_out ? 0.5 : similarity(unit, *source)));
      wanted -= taken;
      used += taken;
      if (used < source->weight() - 1e-6) continue;
      if (source == &heard.back()) break;
      ++source;
      used = 0;
    }
    unit.probability = likeness;
  }
}

void squeeze_in(std::span<Unit> units, size_t begin, size_t end, bool joins_next, double limit) {
  const auto own = units.subspan(begin, end - begin);
  for (Unit& unit : own) unit.probability = 0;
  const Unit& host = units[joins_next ? end : begin - 1];
  const double wanted = kSecondsPerLetter * weight_of(own);
  const double room = std::clamp(joins_next ? host.start - limit : limit - host.end, 0.0, wanted);
  const bool shares = room < wanted / 2;
  if (joins_next) {
    spread_units(units.subspan(begin, own.size() + (shares ? 1 : 0)), host.start - room,
                 shares ? host.end : host.start);
  } else {
    spread_units(units.first(end).last(own.size() + (shares ? 1 : 0)),
                 shares ? host.start : host.end, host.end + room);
  }
}

void time_words(std::span<Word> words, std::span<const Unit> units, double start) {
  auto unit = units.begin();
  for (size_t index = 0; Word & word : words) {
    word.start = word.end = start;
    double count = 0;
    double sum = 0;
    for (bool is_timed = false; unit != units.end() && unit->word == index; ++unit, ++count) {
      if (!unit->is_timed) continue;
      if (!std::exchange(is_timed, true))
        word.start = std::max(start, in_whole_milliseconds(unit->start));
      start = word.end = std::max(word.start, in_whole_milliseconds(unit->end));
      sum += unit->probability;
    }
    word.probability = count > 0 ? sum / count : 1;
    ++index;
  }
}

}  // namespace melisma
