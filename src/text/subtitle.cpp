#include "text/subtitle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "melisma/audio.h"
#include "text/cue_breaks.h"
#include "text/cue_times.h"
#include "text/letters.h"
#include "text/markup.h"
#include "text/phrasing.h"
#include "text/retiming.h"
#include "text/writers.h"

namespace melisma {
namespace {

constexpr double kLatestSeconds = 1e9;

/// Whole, on one line, and in order from `earliest` on, whatever a user has made of them.
std::vector<Word> shown_words(const Segment& segment, double earliest) {
  std::vector<Word> words = timed_words_of(segment);
  if (segment.confidence > 0) {
    std::erase_if(words,
                  [](const Word& word) { return word.probability == 0 && word.start == word.end; });
  }
  for (Word& word : words) {
    word.text = on_one_line(word.text);
    word.start = std::fmin(std::fmax(word.start, earliest), kLatestSeconds);
    earliest = word.end = std::fmin(std::fmax(word.end, word.start), kLatestSeconds);
  }
  words = whole_words(words);
  if (!words.empty()) {
    std::string& last = words.back().text;
    last.resize(last.size() - strip_start(last).size() + strip(last).size());
  }
  return words;
}

/// With the lines that it was written with.
Subtitle kept_cue(const Segment& segment) {
  Subtitle cue{to_milliseconds(segment.start), to_milliseconds(segment.end), {}, segment.speaker};
  const bool is_unchanged = plain_text(*segment.cue) == segment.text;
  if (is_unchanged) cue.cue = &*segment.cue;
  const std::vector<std::string> lines =
      is_unchanged ? plain_lines(*segment.cue) : std::vector<std::string>();
  auto line = lines.begin();
  size_t letters = 0;  // On that line so far.
  for (const Word& word : whole_words(timed_words_of(segment))) {
    const bool breaks = line != lines.end() && letters > 0 && letters >= letters_of(*line).size();
    if (breaks) ++line;
    letters = (breaks ? 0 : letters) + letters_of(word.text).size();
    const std::string text = on_one_line(word.text);
    cue.words.push_back({to_milliseconds(word.start), to_milliseconds(word.end),
                         breaks || cue.words.empty() ? std::string(strip_start(text)) : text,
                         breaks});
  }
  return cue;
}

/// A segment's language is that of its speech, which may have been translated.
bool is_translation(const Transcript& transcript) {
  constexpr size_t kEnough = 60;
  std::vector<Word> words;
  for (const Segment& segment : transcript.segments) {
    if (words.size() >= kEnough || segment.language.empty() || segment.language == "en") continue;
    std::ranges::move(spread_words(segment.text, 0, 0), std::back_inserter(words));
  }
  return is_english(words);
}

/// Gathers the passages of one channel, and breaks each into cues once the next has begun.
class PassageCutter {
 public:
  PassageCutter(const WriterOptions& options, const SubtitleStyle& style,
                std::vector<RuledCue>& cues)
      : options_(options), style_(style), cues_(cues) {}

  void add(const Segment& segment, std::string_view language, bool stands_alone) {
    std::vector<Word> words = shown_words(segment, end_);
    if (words.empty()) return;
    if (stands_alone || segment.speaker != passage_.speaker || language != passage_.language)
      close(words[0].start);
    passage_.speaker = segment.speaker;
    passage_.language = language;
    if (!is_unspaced(first_character(words[0].text)) && !words[0].text.starts_with(' '))
      words[0].text.insert(0, " ");
    for (Word& word : words) {
      if (to_milliseconds(word.start - end_) >= CueRules::kSilence) close(word.start);
      end_ = word.end;
      passage_.words.push_back(std::move(word));
    }
  }

  /// `next` is when whatever follows begins.
  void close(double next) {
    if (passage_.words.empty()) return;
    Passage passage = passage_;
    passage_.words.clear();
    if (passage.language.empty()) {
      const std::string_view guess = guess_language(passage.words);
      if (!guess.empty()) last_guess_ = guess;
      passage.language = last_guess_;
    }
    passage.free_until = to_milliseconds(next);
    if (style_.shows_speakers) passage.label_width = display_width(label_of(passage.speaker));
    const CueRules rules(passage.language, options_);
    for (Subtitle& cue : break_into_cues(passage, rules)) cues_.push_back({std::move(cue), rules});
  }

 private:
  const WriterOptions& options_;
  const SubtitleStyle& style_;
  std::vector<RuledCue>& cues_;
  Passage passage_;
  std::string_view last_guess_;
  double end_ = 0;
};

bool sets_limits(const WriterOptions& options) {
  return options.max_line_width > 0 || options.max_line_count > 0 ||
         options.max_words_per_line > 0 || needs_rules(options);
}

std::vector<Subtitle> lay_out_by_rules(const Transcript& transcript, const WriterOptions& options,
                                       const SubtitleStyle& style, bool keeps_lines) {
  std::vector<RuledCue> cues;
  std::map<AudioOrigin, PassageCutter> cutters;
  const bool is_translated = is_translation(transcript);
  bool keeps_order = true;
  for (const Segment& segment : transcript.segments) {
    if (is_unspoken(segment)) continue;
    if (keeps_lines && segment.cue && !sets_limits(options)) {
      cues.push_back({kept_cue(segment), CueRules({}, options), true});
      continue;
    }
    keeps_order = false;
    cutters.try_emplace({segment.track, segment.channel}, options, style, cues)
        .first->second.add(segment, is_translated ? "en" : segment.language, keeps_lines);
  }
  const double latest =
      transcript.duration > 0 ? std::min(transcript.duration, kLatestSeconds) : kLatestSeconds;
  for (auto& [origin, cutter] : cutters) cutter.close(latest);
  if (!keeps_order) {
    std::ranges::stable_sort(cues, {}, [](const RuledCue& cue) { return cue.subtitle.start; });
    stretch_cues(cues, to_milliseconds(latest));
  }
  std::vector<Subtitle> subtitles;
  subtitles.reserve(cues.size());
  for (RuledCue& cue : cues) subtitles.push_back(std::move(cue.subtitle));
  return subtitles;
}

}  // namespace

Layout layout_of(const WriterOptions& options, Layout usual) {
  return options.layout.value_or(
      needs_rules(options) && usual == Layout::segments ? Layout::broadcast : usual);
}

std::vector<Subtitle> make_subtitles(const Transcript& transcript, const WriterOptions& options,
                                     const SubtitleStyle& style) {
  const Layout layout = layout_of(options, transcript.layout);
  if (layout == Layout::segments) {
    std::vector<Subtitle> subtitles = lay_out_segments(transcript, options, style);
    // The later cues of a long segment may start after the first of another channel's.
    const auto is_apart = [](const Segment& segment) { return segment.track || segment.channel; };
    if (std::ranges::any_of(transcript.segments, is_apart))
      std::ranges::stable_sort(subtitles, {}, &Subtitle::start);
    return subtitles;
  }
  std::vector<Subtitle> subtitles =
      lay_out_by_rules(transcript, options, style, layout == Layout::lines);
  const auto first = std::ranges::find_if(subtitles, &Subtitle::is_too_fast);
  if (first != subtitles.end() && options.on_warning) {
    options.on_warning(
        fmt::format("the speech is faster than the reading speed in {} of {} cues, first at {}",
                    std::ranges::count_if(subtitles, &Subtitle::is_too_fast), subtitles.size(),
                    format_time(first->start)));
  }
  return subtitles;
}

}  // namespace melisma
