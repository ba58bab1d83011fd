#include "text/script_alignment.h"

#include <algorithm>

#include "text/alignment_report.h"
#include "text/cue_moves.h"
#include "text/retiming.h"

namespace melisma {
namespace {

/// A caption such as `[music]` in plain text gets a pause of at least so many seconds.
constexpr double kLeastCaption = 0.5;
/// Of a line that has times, since 0 is for those that were not heard.
constexpr double kLeastConfidence = 0.001;

/// Its speaker, and what describes its window, are those of the segment that it was heard in.
Segment spoken_line(const ScriptLine& line, std::span<const Unit> units, const ScriptTimes& times) {
  const Unit& first = *std::ranges::find_if(units, &Unit::is_timed);
  const Unit& middle = units[units.size() / 2];
  Segment segment = times.segment_of(middle.is_timed ? middle : first);
  segment.tokens = {};
  segment.token_logprobs = {};
  segment.words = spread_words(line.text, 0, 0);
  time_words(segment.words, units, std::max(0.0, first.start));
  for (Word& word : segment.words) word.speaker = segment.speaker;
  segment.start = segment.words.front().start;
  segment.end = segment.words.back().end;
  double sum = 0;
  for (const Unit& unit : units) sum += unit.is_timed ? unit.probability : 0;
  segment.confidence = std::max(kLeastConfidence, sum / static_cast<double>(units.size()));
  return segment;
}

/// Each gets the pause that it stands in, unless another has it.
void place_captions(std::span<const HeardLine> lines, double duration,
                    std::span<Segment> segments) {
  double next_start = duration;
  for (size_t line = lines.size(); line-- > 0;) {
    Segment& segment = segments[line];
    const bool is_caption =
        !lines[line].has_words && segment.text.find_first_of("[(") != std::string::npos;
    if (is_caption && next_start - segment.start >= kLeastCaption) segment.end = next_start;
    if (segment.end > segment.start) next_start = segment.start;
  }
}

/// Their words are estimates, and those that have no place lie at the end of the line before.
void fill_in_unheard(std::span<const HeardLine> lines, const std::string& first_language,
                     std::span<Segment> segments) {
  for (size_t line = 0; line < lines.size(); ++line) {
    Segment& segment = segments[line];
    if (lines[line].is_heard) continue;
    if (segment.start == segment.end)
      segment.start = segment.end = line > 0 ? segments[line - 1].end : 0;
    segment.language = line > 0 ? segments[line - 1].language : first_language;
    segment.words = spread_words(segment.text, segment.start, segment.end);
    for (Word& word : segment.words) word.probability = 0;
  }
}

}  // namespace

std::vector<Segment> align_script(const ScriptIndex& index, const HeardSpeech& speech,
                                  const WarningHandler& warn) {
  const ScriptTimes times(index, speech);
  const std::vector<ScriptLine>& lines = index.script().lines;
  std::vector<HeardLine> heard;
  std::vector<Segment> segments;
  for (const ScriptLine& line : lines) {
    const std::span<const Unit> units = times.units_of_line(segments.size());
    const double now = segments.empty() ? 0 : segments.back().end;
    const bool is_heard = std::ranges::any_of(units, &Unit::is_timed);
    heard.push_back({!units.empty(), is_heard, is_heard && times.is_sure(units.front()),
                     is_heard && times.is_sure(units.back())});
    segments.push_back(is_heard ? spoken_line(line, units, times)
                                : Segment{.start = now, .end = now, .confidence = 0});
    segments.back().text = line.text;
    segments.back().cue = line.cue;
  }
  if (std::ranges::all_of(lines, [](const ScriptLine& line) { return line.start.has_value(); })) {
    move_cues(lines, heard, speech.duration, segments);
  } else {
    place_captions(heard, speech.duration, segments);
  }
  fill_in_unheard(heard, speech.segments[0].language, segments);
  if (warn) report_alignment({index.script(), heard, segments, times.heard(), times.used()}, warn);
  return segments;
}

}  // namespace melisma
