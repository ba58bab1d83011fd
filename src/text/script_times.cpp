#include "text/script_times.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "text/retiming.h"

namespace melisma {
namespace {

/// Of the text or of the speech, whichever is shorter, at least this share must be in the other.
constexpr double kLeastShared = 0.25;
/// A model often passes over a mumbled phrase. So many units, or letters, get time all the same.
constexpr size_t kMostSqueezed = 3;
constexpr double kMostSqueezedLetters = 24;

}  // namespace

ScriptTimes::ScriptTimes(const ScriptIndex& index, const HeardSpeech& speech)
    : index_(index),
      written_(index.units().begin(), index.units().end()),
      sources_(written_.size()) {
  std::map<AudioOrigin, std::vector<const Segment*>> channels;
  for (const Segment& segment : speech.segments)
    channels[{segment.track, segment.channel}].push_back(&segment);
  for (const auto& [origin, segments] : channels) {
    const size_t first_word = segment_of_word_.size();
    const size_t first_unit = heard_.size();
    std::vector<Word> words;
    for (const Segment* segment : segments) {
      std::ranges::move(whole_words(segment->words), std::back_inserter(words));
      segment_of_word_.resize(first_word + words.size(), segment);
    }
    for (Unit& unit : ScriptIndex::heard_units(words))
      heard_.emplace_back(std::move(unit)).word += first_word;
    match_channel(first_unit, heard_.size());
  }
  const auto shared = static_cast<double>(std::ranges::count_if(sources_, &Source::is_same));
  if (shared == 0 ||
      shared < kLeastShared * static_cast<double>(std::min(written_.size(), heard_.size()))) {
    fail(ErrorKind::text,
         "{} does not belong to this audio: {} of its {} words are among the {} that were heard",
         index.script().name, shared, written_.size(), heard_.size());
  }
  forget_chance_matches();
  if (!index.script().lines[0].start) place_in_lost_speech(speech.lost);
  for (size_t line = 0; line < index.script().lines.size(); ++line)
    squeeze_in_missed(line, speech.duration);
}

/// A line goes to the channel that has most of it.
void ScriptTimes::match_channel(size_t begin, size_t end) {
  const auto own = std::span<const Unit>(heard_).first(end).subspan(begin);
  std::vector<Unit> units(index_.units().begin(), index_.units().end());
  std::vector<Source> sources(units.size());
  for (const Match& match : index_.match(own)) {
    const std::span<Unit> written = match.written(units);
    const std::span<const Unit> heard = match.heard(own);
    if (match.kind == Match::Kind::apart || written.empty() || heard.empty()) continue;
    take_times(written, heard);
    for (size_t i = 0, first = begin + match.begin.heard; i < written.size(); ++i) {
      sources[match.begin.written + i] = {first + i * heard.size() / written.size(),
                                          first + ((i + 1) * heard.size() - 1) / written.size() + 1,
                                          match.kind == Match::Kind::same};
    }
  }
  for (size_t line = 0; line < index_.script().lines.size(); ++line) {
    const size_t first = index_.first_unit(line);
    const size_t count = index_.first_unit(line + 1) - first;
    const auto merit = [&](const std::vector<Source>& all) {
      return std::ranges::count_if(std::span(all).subspan(first, count), &Source::is_same);
    };
    if (begin > 0 && merit(sources) <= merit(sources_)) continue;
    std::ranges::move(std::span(units).subspan(first, count), written_.data() + first);
    std::ranges::copy(std::span(sources).subspan(first, count), sources_.data() + first);
  }
}

/// A few words of a long line are no sign that it was spoken.
void ScriptTimes::forget_chance_matches() {
  constexpr size_t kFew = 5;
  for (size_t line = 0; line < index_.script().lines.size(); ++line) {
    const std::span<const Unit> units = units_of_line(line);
    const auto timed = static_cast<size_t>(std::ranges::count_if(units, &Unit::is_timed));
    if (timed > kFew || 3 * timed >= units.size()) continue;
    for (size_t i = index_.first_unit(line); i < index_.first_unit(line + 1); ++i) {
      written_[i].is_timed = false;
      sources_[i] = {};
    }
  }
}

/// Text that was not heard shares any speech in its place that gave no words, if that is about as
/// long as it would take.
void ScriptTimes::place_in_lost_speech(std::span<const FrameRange> lost) {
  constexpr double kLeastLettersPerSecond = 2;
  for_each_untimed_run(written_, 0, written_.size(), [&](size_t begin, size_t end) {
    const bool has_before = begin > 0;
    const bool has_after = end < written_.size();
    if (!has_before && !has_after) return;
    const FrameRange room{has_before ? nearest_frame(written_[begin - 1].end) : 0,
                          has_after ? nearest_frame(written_[end].start) : kNever};
    std::vector<Unit> sounds;
    double seconds = 0;
    for (auto each = std::ranges::upper_bound(lost, room.begin, {}, &FrameRange::end);
         each != lost.end() && each->begin < room.end; ++each) {
      const FrameRange part = each->within(room);
      if (part.size() == 0) continue;
      sounds.push_back({.key = std::u32string(part.size(), U'_'),
                        .text = {},
                        .start = seconds_of(part.begin),
                        .end = seconds_of(part.end)});
      seconds += seconds_of(part.size());
    }
    const auto run = std::span(written_).first(end).subspan(begin);
    const double letters = weight_of(run);
    if (letters > kMostLettersPerSecond * seconds || letters < kLeastLettersPerSecond * seconds)
      return;
    take_times(run, sounds);
    const size_t beside = sources_[has_before ? begin - 1 : end].begin;
    std::fill_n(sources_.data() + begin, run.size(), Source{beside, beside});
  });
}

void ScriptTimes::squeeze_in_missed(size_t line, double duration) {
  const size_t first = index_.first_unit(line);
  const size_t last = index_.first_unit(line + 1);
  for_each_untimed_run(written_, first, last, [&](size_t begin, size_t end) {
    const auto run = std::span(written_).first(end).subspan(begin);
    if (run.size() == last - first ||
        (run.size() > kMostSqueezed && weight_of(run) > kMostSqueezedLetters))
      return;
    const bool joins_next = begin == first || (end < last && run[0].seam != Unit::Seam::none);
    const Source host = sources_[joins_next ? end : begin - 1];
    // Up to whatever else has a time.
    double limit = joins_next ? 0 : duration;
    if (joins_next && host.begin > 0) limit = heard_[host.begin - 1].end;
    if (joins_next && begin > 0) limit = std::max(limit, written_[begin - 1].end);
    if (!joins_next && host.end < heard_.size()) limit = heard_[host.end].start;
    squeeze_in(written_, begin, end, joins_next, limit);
    std::fill_n(sources_.data() + begin, run.size(), Source{host.begin, host.begin});
  });
}

std::vector<bool> ScriptTimes::used() const {
  std::vector<bool> is_used(heard_.size());
  for (const Source& source : sources_) {
    for (size_t i = source.begin; i < source.end; ++i) is_used[i] = true;
  }
  return is_used;
}

}  // namespace melisma
