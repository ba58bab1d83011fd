#include <algorithm>
#include <vector>

#include "melisma/audio.h"
#include "text/writers.h"

namespace melisma {
namespace {

constexpr int kNoLimit = 1000;      // What openai/whisper takes for an unset width or word count.
constexpr double kLongPause = 3.0;  // Seconds from the start of one word to that of the next.

struct PlacedWord {
  int64_t start = 0;
  int64_t end = 0;
  std::string text;
  bool after_line_break = false;
};

struct Subtitle : std::vector<PlacedWord> {
  std::string speaker;
};

AudioOrigin origin_of(const Segment& segment) { return {segment.track, segment.channel}; }

// Deals words into lines and lines into subtitles, as openai/whisper does.
void lay_out(const Transcript& transcript, const WriterOptions& options, bool shows_speakers,
             const std::function<void(const Subtitle&)>& emit) {
  const bool fill_across_segments = options.max_line_width > 0 && options.max_line_count > 0;
  const int width = options.max_line_width > 0 ? options.max_line_width : kNoLimit;
  const size_t group = options.max_words_per_line > 0 ? options.max_words_per_line : kNoLimit;

  Subtitle subtitle;
  int64_t line_length = 0;
  int lines = 1;
  double previous_start = 0;
  AudioOrigin previous_origin;
  for (const Segment& segment : transcript.segments) {
    for (size_t index = 0; index < segment.words.size(); ++index) {
      const Word& word = segment.words[index];
      PlacedWord placed{to_milliseconds(word.start), to_milliseconds(word.end),
                        on_one_line(word.text)};
      const bool must_end =
          origin_of(segment) != previous_origin || segment.speaker != subtitle.speaker ||
          (fill_across_segments ? word.start - previous_start > kLongPause : index % group == 0);
      previous_start = word.start;
      previous_origin = origin_of(segment);

      if (must_end || line_length == 0 || line_length + count_code_points(placed.text) > width) {
        const bool full = options.max_line_count > 0 && lines >= options.max_line_count;
        if (!subtitle.empty() && (must_end || full)) {
          emit(subtitle);
          subtitle.clear();
          lines = 1;
        } else if (line_length > 0) {
          placed.after_line_break = true;
          ++lines;
        }
        placed.text = std::string(strip(placed.text));
        subtitle.speaker = segment.speaker;
        const bool has_label = shows_speakers && subtitle.empty() && !segment.speaker.empty();
        line_length = has_label ? count_code_points(segment.speaker) + 2 : 0;
      }
      line_length += count_code_points(placed.text);
      subtitle.push_back(std::move(placed));
    }
  }
  if (!subtitle.empty()) emit(subtitle);
}

std::string render(const Subtitle& subtitle, AppendText append,
                   const PlacedWord* underlined = nullptr) {
  std::string text;
  for (const PlacedWord& word : subtitle) {
    if (word.after_line_break) text += '\n';
    if (&word != underlined) {
      append(text, word.text);
      continue;
    }
    const std::string_view letters = strip_start(word.text);
    text.append(word.text, 0, word.text.size() - letters.size());
    text += "<u>";
    append(text, letters);
    text += "</u>";
  }
  return text;
}

void highlight(const Subtitle& subtitle, AppendText append,
               const std::function<void(const Cue&)>& emit) {
  int64_t shown_until = subtitle.front().start;
  for (const PlacedWord& word : subtitle) {
    if (word.start != shown_until)
      emit({shown_until, word.start, render(subtitle, append), subtitle.speaker});
    emit({word.start, word.end, render(subtitle, append, &word), subtitle.speaker});
    shown_until = word.end;
  }
}

void make_cues_from_words(const Transcript& transcript, const WriterOptions& options,
                          AppendText append, bool shows_speakers,
                          const std::function<void(const Cue&)>& emit) {
  lay_out(transcript, options, shows_speakers, [&](const Subtitle& subtitle) {
    if (options.highlight_words) {
      highlight(subtitle, append, emit);
    } else {
      emit({subtitle.front().start, subtitle.back().end, render(subtitle, append),
            subtitle.speaker});
    }
  });
}

}  // namespace

void make_cues(const Transcript& transcript, const WriterOptions& options, AppendText append,
               bool shows_speakers, const std::function<void(const Cue&)>& emit) {
  if (!transcript.has_words) {
    for (const Segment& segment : transcript.segments) {
      Cue cue{to_milliseconds(segment.start), to_milliseconds(segment.end), {}, segment.speaker};
      append(cue.text, tidy(segment.text));
      emit(cue);
    }
    return;
  }
  const auto is_mix = [](const Segment& segment) { return origin_of(segment) == AudioOrigin{}; };
  if (std::ranges::all_of(transcript.segments, is_mix)) {
    return make_cues_from_words(transcript, options, append, shows_speakers, emit);
  }
  // The later cues of a long segment may start after the first of another channel's.
  std::vector<Cue> cues;
  make_cues_from_words(transcript, options, append, shows_speakers,
                       [&](const Cue& cue) { cues.push_back(cue); });
  std::ranges::stable_sort(cues, {}, &Cue::start);
  for (const Cue& cue : cues) emit(cue);
}

}  // namespace melisma
