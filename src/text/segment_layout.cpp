#include "melisma/audio.h"
#include "text/retiming.h"
#include "text/subtitle.h"
#include "text/writers.h"

namespace melisma {
namespace {

constexpr int kNoLimit = 1000;      // What openai/whisper takes for an unset width or word count.
constexpr double kLongPause = 3.0;  // Seconds from the start of one word to that of the next.

std::vector<Subtitle> one_for_each_segment(const Transcript& transcript) {
  std::vector<Subtitle> subtitles;
  for (const Segment& segment : transcript.segments) {
    if (is_unspoken(segment)) continue;
    const int64_t start = to_milliseconds(segment.start);
    const int64_t end = to_milliseconds(segment.end);
    subtitles.push_back({start, end, {{start, end, tidy(segment.text)}}, segment.speaker});
  }
  return subtitles;
}

}  // namespace

std::vector<Subtitle> lay_out_segments(const Transcript& transcript, const WriterOptions& options,
                                       const SubtitleStyle& style) {
  const bool has_limits = options.max_line_width > 0 || options.max_words_per_line > 0;
  if (!transcript.has_words && !has_limits && !style.marks_words)
    return one_for_each_segment(transcript);
  const bool fill_across_segments = options.max_line_width > 0 && options.max_line_count > 0;
  const int width = options.max_line_width > 0 ? options.max_line_width : kNoLimit;
  const size_t group = options.max_words_per_line > 0 ? options.max_words_per_line : kNoLimit;

  std::vector<Subtitle> subtitles;
  int64_t line_length = 0;
  int lines = 1;
  double previous_start = 0;
  AudioOrigin previous_origin;
  for (const Segment& segment : transcript.segments) {
    if (is_unspoken(segment)) continue;
    const AudioOrigin origin{segment.track, segment.channel};
    for (size_t index = 0; const Word& word : timed_words_of(segment)) {
      PlacedWord placed{to_milliseconds(word.start), to_milliseconds(word.end),
                        on_one_line(word.text)};
      const bool must_end =
          subtitles.empty() || origin != previous_origin ||
          segment.speaker != subtitles.back().speaker || (segment.confidence && index == 0) ||
          (fill_across_segments ? word.start - previous_start > kLongPause : index % group == 0);
      previous_start = word.start;
      previous_origin = origin;
      ++index;

      if (must_end || line_length == 0 || line_length + count_code_points(placed.text) > width) {
        const bool opens =
            must_end || (options.max_line_count > 0 && lines >= options.max_line_count);
        if (opens) {
          subtitles.push_back({.start = placed.start, .speaker = segment.speaker});
          lines = 1;
        } else if (line_length > 0) {
          placed.after_line_break = true;
          ++lines;
        }
        placed.text = std::string(strip(placed.text));
        const bool has_label = style.shows_speakers && opens && !segment.speaker.empty();
        line_length = has_label ? count_code_points(segment.speaker) + 2 : 0;
      }
      line_length += count_code_points(placed.text);
      subtitles.back().end = placed.end;
      subtitles.back().words.push_back(std::move(placed));
    }
  }
  return subtitles;
}

}  // namespace melisma
