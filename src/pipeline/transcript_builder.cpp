#include "pipeline/transcript_builder.h"

#include <algorithm>
#include <utility>

#include "text/language_tag.h"
#include "text/languages.h"
#include "text/script_alignment.h"

namespace melisma {
namespace {

/// The least that a word lasts, in seconds, where there is room.
constexpr double kLeastWordSeconds = 0.01;

/// That of a language's tag, or else of the prompt.
std::optional<ChineseScript> script_asked_for(const TranscribeOptions& options) {
  for (const std::string& language : options.languages) {
    const LanguageTag tag = parse_language_tag(language);
    if (tag.script == "Hans") return ChineseScript::simplified;
    if (tag.script == "Hant") return ChineseScript::traditional;
  }
  return chinese_script_of(options.initial_prompt + options.hotwords);
}

/// Puts words in order within [earliest, latest], and gives each some time, at the cost of the
/// words after it or, at the very end, before it.
void fit(std::span<Word> words, double earliest, double latest) {
  const auto step = [](double seconds, int frames) {
    return seconds_of(nearest_frame(seconds) + frames);
  };
  double now = earliest;
  for (Word& word : words) {
    word.start = std::max(word.start, now);
    now = word.end = word.end - word.start < kLeastWordSeconds / 2 ? step(word.start, 1) : word.end;
  }
  now = latest;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    word->end = std::min(word->end, now);
    if (word->end - word->start < kLeastWordSeconds / 2)
      word->start = std::max(earliest, step(word->end, -1));
    now = word->start;
  }
}

}  // namespace

TranscriptBuilder::TranscriptBuilder(const DecodeSettings& settings, const TranscribeHooks& hooks)
    : settings_(settings), hooks_(hooks) {}

void TranscriptBuilder::heard(const LanguageChoice& language, double seconds) {
  Share& share = languages_[language.index];
  share.seconds += seconds;
  share.probability = std::max(share.probability, language.probability);
}

void TranscriptBuilder::write_in_one_script(std::string& text, std::span<Word> words,
                                            int language) {
  const std::string_view code = code_of(language);
  if (code != "zh" && code != "yue") return;
  if (!script_) {
    script_ = script_asked_for(settings_.options)
                  .value_or(code == "zh" ? ChineseScript::simplified : ChineseScript::traditional);
  }
  std::vector<std::string*> pieces = {&text};
  convert_chinese(*script_, pieces);
  pieces.clear();
  for (Word& word : words) pieces.push_back(&word.text);
  convert_chinese(*script_, pieces);
}

void TranscriptBuilder::add(Segment segment, const AudioOrigin& origin, int language,
                            double latest) {
  double& earliest = ends_[origin];
  latest = std::max(latest, earliest);
  fit(segment.words, earliest, latest);
  const bool has_words = !segment.words.empty();
  segment.start = std::clamp(segment.start, earliest, has_words ? segment.words[0].start : latest);
  earliest = segment.end =
      std::clamp(segment.end, has_words ? segment.words.back().end : segment.start, latest);
  label(segment, origin, language);
  const auto place = std::ranges::upper_bound(waiting_, segment.start, {}, &Segment::start);
  waiting_.insert(place, std::move(segment));
}

void TranscriptBuilder::label(Segment& segment, const AudioOrigin& origin, int language) {
  write_in_one_script(segment.text, segment.words, language);
  segment.language = code_of(language);
  segment.track = origin.track;
  segment.channel = origin.channel;
}

void TranscriptBuilder::release(double seconds) {
  pass_on(seconds);
  report_progress(seconds);
}

void TranscriptBuilder::give_speakers(std::vector<NumberedTurn> turns,
                                      std::vector<std::string> names,
                                      const Vocabulary& vocabulary) {
  std::ranges::move(waiting_, std::back_inserter(transcript_.segments));
  waiting_.clear();
  label_speakers(std::move(turns), std::move(names), vocabulary, transcript_);
  std::ranges::move(std::exchange(transcript_.segments, {}), std::back_inserter(waiting_));
  awaits_speakers_ = false;
}

void TranscriptBuilder::align(const ScriptIndex& script, double duration) {
  std::ranges::sort(lost_, {}, &FrameRange::end);
  std::vector<Segment> lines =
      align_script(script, {waiting(), lost_, duration}, hooks_.on_warning);
  waiting_.assign(std::move_iterator(lines.begin()), std::move_iterator(lines.end()));
  awaits_script_ = false;
}

void TranscriptBuilder::pass_on(double seconds) {
  if (awaits_speakers_ || awaits_script_) return;
  for (; !waiting_.empty() && waiting_.front().start <= seconds; waiting_.pop_front()) {
    if (!settings_.keeps_words) put_words_away(waiting_.front());
    if (hooks_.on_segment) hooks_.on_segment(waiting_.front());
    transcript_.segments.push_back(std::move(waiting_.front()));
  }
}

void TranscriptBuilder::report_progress(double seconds) {
  if (seconds <= progress_) return;
  progress_ = seconds;
  if (hooks_.on_progress) hooks_.on_progress(seconds);
}

Transcript TranscriptBuilder::finish(double duration, std::optional<std::string> text) {
  progress_ = -1;  // The end is always reported.
  pass_on(INFINITY);
  report_progress(duration);
  if (languages_.empty()) heard(settings_.presumed_language(), 0);
  const auto& [language, share] = *std::ranges::max_element(
      languages_, {}, [](const auto& entry) { return entry.second.seconds; });
  const bool has_script = settings_.options.script != nullptr;
  if (text && !has_script) {
    write_in_one_script(*text, {}, language);
    transcript_.text = std::move(*text);
  } else {
    for (const Segment& segment : transcript_.segments)
      transcript_.text += (has_script && !transcript_.text.empty() ? "\n" : "") + segment.text;
  }
  transcript_.language = code_of(language);
  transcript_.language_probability = share.probability;
  transcript_.duration = duration;
  transcript_.has_words = settings_.keeps_words;
  transcript_.layout = has_script          ? Layout::lines
                       : settings_.batched ? Layout::broadcast
                                           : Layout::segments;
  return std::move(transcript_);
}

}  // namespace melisma
