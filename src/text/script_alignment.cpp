#include "text/script_alignment.h"

#include <algorithm>

#include "core/fail.h"
#include "text/alignment_report.h"
#include "text/cue_moves.h"
#include "text/retiming.h"

namespace melisma {
namespace {

/// Of the text or of the speech, whichever is shorter, at least this share must be in the other.
constexpr double kLeastShared = 0.25;
/// So many units in a row may be given time though nothing was heard for them.
constexpr size_t kMostSqueezed = 3;
/// A caption such as `[music]` in plain text gets a pause of at least so many seconds.
constexpr double kLeastCaption = 0.5;
constexpr size_t kNotHeard = SIZE_MAX;

class ScriptAligner {
 public:
  ScriptAligner(const ScriptIndex& index, std::span<const Segment> heard, double duration)
      : index_(index),
        lines_(index.script().lines),
        heard_segments_(heard),
        duration_(duration),
        written_(index.units().begin(), index.units().end()),
        sources_(written_.size(), kNotHeard),
        is_same_(written_.size()) {
    std::vector<Word> words;
    for (const Segment& segment : heard) {
      std::ranges::move(whole_words(segment.words), std::back_inserter(words));
      segment_of_word_.resize(words.size(), &segment);
    }
    heard_ = ScriptIndex::heard_units(words);
  }

  std::vector<Segment> align(const WarningHandler& warn) {
    take_matches();
    std::vector<HeardLine> heard;
    for (size_t line = 0; line < lines_.size(); ++line) heard.push_back(judge_line(line));
    std::vector<bool> is_used(heard_.size());
    for (const Match& match : matches_) {
      if (match.kind != Match::Kind::apart &&
          std::ranges::any_of(match.written(written_), &Unit::is_timed))
        std::fill_n(is_used.begin() + static_cast<ptrdiff_t>(match.begin.heard),
                    match.heard(heard_).size(), true);
    }
    std::vector<Segment> segments;
    for (size_t line = 0; line < lines_.size(); ++line)
      segments.push_back(segment_of(line, heard[line]));
    if (std::ranges::all_of(lines_,
                            [](const ScriptLine& line) { return line.start.has_value(); })) {
      move_cues(lines_, heard, duration_, segments);
    } else {
      place_captions(heard, segments);
    }
    fill_in_unheard(heard, segments);
    if (warn) report_alignment({index_.script(), heard, segments, heard_, is_used}, warn);
    return segments;
  }

 private:
  void take_matches() {
    matches_ = index_.match(heard_);
    for (const Match& match : matches_) {
      const std::span<Unit> written = match.written(written_);
      const std::span<const Unit> heard = match.heard(heard_);
      if (match.kind == Match::Kind::apart || written.empty() || heard.empty()) continue;
      take_times(written, heard);
      for (size_t i = 0; i < written.size(); ++i) {
        sources_[match.begin.written + i] = match.begin.heard + i * heard.size() / written.size();
        is_same_[match.begin.written + i] = match.kind == Match::Kind::same;
      }
    }
    const auto shared = static_cast<double>(std::count(is_same_.begin(), is_same_.end(), true));
    if (shared == 0 ||
        shared < kLeastShared * static_cast<double>(std::min(written_.size(), heard_.size()))) {
      fail(ErrorKind::text,
           "{} does not belong to this audio: {} of its {} words are among the {} that were heard",
           index_.script().name, shared, written_.size(), heard_.size());
    }
  }

  /// A few words of a long line may have been heard by chance. They lose their times.
  HeardLine judge_line(size_t line) {
    const size_t first = index_.first_unit(line);
    const size_t end = index_.first_unit(line + 1);
    const auto units = std::span(written_).subspan(first, end - first);
    const auto timed = static_cast<size_t>(std::ranges::count_if(units, &Unit::is_timed));
    if (timed == 0 || (timed < 6 && 3 * timed < units.size())) {
      for (Unit& unit : units) unit.is_timed = false;
      return {.has_words = !units.empty()};
    }
    return {true, true, is_same_[first], is_same_[end - 1]};
  }

  void squeeze_in_missed(size_t first, size_t end) {
    for (size_t begin = first, stop = first; begin < end; begin = std::max(stop, begin + 1)) {
      for (stop = begin; stop < end && !written_[stop].is_timed;) ++stop;
      if (stop == begin || stop - begin > kMostSqueezed) continue;
      const bool joins_next =
          begin == first || (stop < end && written_[begin].seam != Unit::Seam::none);
      const size_t source = sources_[joins_next ? stop : begin - 1];
      // Up to whatever else was heard.
      const bool is_at_edge = joins_next ? source == 0 : source + 1 == heard_.size();
      double limit = is_at_edge   ? (joins_next ? 0 : duration_)
                     : joins_next ? heard_[source - 1].end
                                  : heard_[source + 1].start;
      if (joins_next) limit = std::max(limit, end_);
      squeeze_in(written_, begin, stop, joins_next, limit);
    }
  }

  Segment segment_of(size_t line, const HeardLine& heard) {
    const size_t first = index_.first_unit(line);
    const size_t end = index_.first_unit(line + 1);
    Segment segment;
    if (heard.is_heard) {
      const auto known =
          std::find_if(written_.begin() + static_cast<ptrdiff_t>(first), written_.end(),
                       [](const Unit& unit) { return unit.is_timed; });
      const size_t middle = (first + end) / 2;
      const size_t source =
          sources_[sources_[middle] != kNotHeard ? middle : known - written_.begin()];
      describe_like(*segment_of_word_[heard_[source].word], segment);
      squeeze_in_missed(first, end);
      const auto units = std::span(written_).subspan(first, end - first);
      segment.words = spread_words(lines_[line].text, 0, 0);
      time_words(segment.words, units,
                 std::max(0.0, std::ranges::find_if(units, &Unit::is_timed)->start));
      for (Word& word : segment.words) word.speaker = segment.speaker;
      segment.start = segment.words.front().start;
      end_ = segment.end = segment.words.back().end;
      double sum = 0;
      for (const Unit& unit : units) sum += unit.is_timed ? unit.probability : 0;
      segment.confidence = std::max(0.001, sum / static_cast<double>(units.size()));
    } else {
      segment.start = segment.end = end_;
      segment.confidence = 0;
    }
    segment.text = lines_[line].text;
    segment.cue = lines_[line].cue;
    return segment;
  }

  /// What describes its window, and who speaks.
  static void describe_like(const Segment& heard, Segment& segment) {
    segment = heard;
    segment.tokens = {};
    segment.token_logprobs = {};
  }

  /// Each gets the pause that it stands in, unless another has it.
  void place_captions(std::span<const HeardLine> heard, std::span<Segment> segments) const {
    double taken_until = 0;
    for (size_t line = 0; line < lines_.size(); ++line) {
      Segment& segment = segments[line];
      if (heard[line].has_words || segment.text.find_first_of("[(") == std::string::npos) continue;
      const auto next = std::ranges::lower_bound(heard_, segment.start, {}, &Unit::start);
      const double end = next == heard_.end() ? duration_ : next->start;
      if (segment.start >= taken_until && end - segment.start >= kLeastCaption)
        taken_until = segment.end = end;
    }
  }

  /// Their words are estimates, and those that have no place lie at the end of the line before.
  void fill_in_unheard(std::span<const HeardLine> heard, std::span<Segment> segments) const {
    for (size_t line = 0; line < lines_.size(); ++line) {
      Segment& segment = segments[line];
      if (heard[line].is_heard) continue;
      if (segment.start == segment.end)
        segment.start = segment.end = line > 0 ? segments[line - 1].end : 0;
      segment.language = line > 0 ? segments[line - 1].language : heard_segments_[0].language;
      segment.words = spread_words(segment.text, segment.start, segment.end);
      for (Word& word : segment.words) word.probability = 0;
    }
  }

  const ScriptIndex& index_;
  std::span<const ScriptLine> lines_;
  std::span<const Segment> heard_segments_;
  double duration_;
  std::vector<Unit> written_;
  std::vector<size_t> sources_;  // For each of those, a heard unit,
  std::vector<bool> is_same_;    // and whether it is spelled alike.
  std::vector<Unit> heard_;
  std::vector<const Segment*> segment_of_word_;
  std::vector<Match> matches_;
  double end_ = 0;  // Of the latest line that was heard.
};

}  // namespace

std::vector<Segment> align_script(const ScriptIndex& index, std::span<const Segment> heard,
                                  double duration, const WarningHandler& warn) {
  return ScriptAligner(index, heard, duration).align(warn);
}

}  // namespace melisma
